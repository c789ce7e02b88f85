"""The joints that every humanoid has, under the names that VCap knows them by."""

SIDES = {"Left": 1.0, "Right": -1.0}  # the sign of each side's X
ARM: tuple[str, ...] = "Arm", "ForeArm", "Hand"
LEG: tuple[str, ...] = "UpLeg", "Leg", "Foot"
TRUNK = "Hips", "Spine2", "Head"  # Spine2 is the chest, from which the arms branch
ROLES = (*TRUNK, *(side + bone for side in SIDES for bone in (*ARM, *LEG)))
AXIS_NAMES = "x", "y", "z", "-x", "-y", "-z"  # by which a user says which way is up

"""Bake models/mannequin.npz, the built-in shape model, from `anny`: `pip install anny==0.6.2`, then run this file."""

from dataclasses import replace

import anny
import numpy as np
import torch
from bake_body import BONES, merged_weights

from vcap.engine.body.skeleton import NAMES, PARENTS
from vcap.engine.camera import transform
from vcap.engine.geometry.skinning import Binding
from vcap.engine.motion.motion import affine, still_skeleton
from vcap.engine.motion.rotations import UP
from vcap.engine.shape.meshes import FRAME_TIME, Look
from vcap.engine.shape.model import ShapeModel
from vcap.engine.shape.model_file import BUILT_IN, save_model
from vcap.engine.shape.rigging import Skin, leaf_tips
from vcap.engine.shape.takes import Y_UP

HEIGHT = 1.72  # metres


def main() -> None:
    model = anny.Anny(local_changes="default").to(dtype=torch.float32)
    output = model(phenotype_kwargs={"age": 0.7, "gender": 0.05})
    heads = output["rest_bone_heads"][0].numpy()[[model.bone_labels.index(BONES[name]) for name in NAMES]]
    vertices, joints = transform(Y_UP, output["rest_vertices"][0].numpy()), transform(Y_UP, heads.astype(float))
    floor, scale = vertices[:, 1].min() * UP, HEIGHT / np.ptp(vertices[:, 1])
    vertices, joints = ((vertices - floor) * scale).astype(np.float32), (joints - floor) * scale
    skin = Skin(vertices, Binding.strongest(merged_weights(model)), affine(np.eye(3), joints))
    skeleton = replace(still_skeleton(tuple(NAMES), PARENTS, joints, FRAME_TIME), tips=leaf_tips(skin, PARENTS))
    standing = skeleton.moved(affine(np.eye(3), joints[0]))
    uvs, uv_faces = model.texture_coordinates.numpy(), model.face_texture_coordinate_indices.numpy()
    look = Look(uvs, uv_faces, np.empty(0, np.uint8))
    save_model(BUILT_IN, ShapeModel(skin, model.faces.numpy(), look, standing, standing, UP, None))


if __name__ == "__main__":
    main()

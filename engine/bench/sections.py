"""The benchmark's sections. Each yields its rows as it measures them."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..cache import copy_entry, entries
from .report import Row
from .run import Bench, Case, Measured, middle

REFERENCE = "The paper's three networks, 1280x1024, float32"
TAKES, BANKS = (300, 3000), (120, 1200)  # frames
LOOP = 20  # seconds of generated motion
NEED_BLENDER = "operators", "background"

Rows = Iterator[Row]


def reference(bench: Bench) -> Rows:
    run = bench.python("reference", repeats=bench.repeats)
    yield Row(REFERENCE, run.results["view"], peak=run.peak)


def view(bench: Bench) -> Rows:
    for case in bench.cases:
        run = bench.python("views", bench.ready(case), out=bench.out, repeats=bench.repeats)
        times, ratios = run.results, {}
        if bench.found(REFERENCE):
            ratios = bench.python("ratios", case, out=bench.out, repeats=bench.repeats).results
        for key, name, target in (
            ("one", "One 1280x1024 view of a tracked frame, alone", "170"),
            ("shared", "Each of many views of that frame", "170"),
            ("written", "Each view of a take, with reading and PNG writing", "110"),
        ):
            yield Row(f"{case.name}: {name}", times[key], peak=run.peak)
            if ratios:
                yield Row("  faster than the networks by", ratios[key], "times", None, f">= {target}")
        yield Row(f"{case.name}: Writing a 1280x1024 PNG", times["one png"])
        yield Row(f"{case.name}: Finding a picture up to date", times["again"])
        yield Row(f"{case.name}: One 3840x2160 view", times["uhd"])
        yield Row("  over the 1280x1024 one", times["uhd"] / times["one"], "times", None, "<= 6")
        yield Row(f"{case.name}: Writing a 3840x2160 PNG", times["uhd png"])
        run = bench.python("paper", case)
        yield Row(f"{case.name}: One view by the paper's method, with reading", run.results["view"], peak=run.peak)


def prepare(bench: Bench) -> Rows:
    bench.ready(bench.small)
    for case in bench.cases:
        run = bench.python("stages", case, cache=(cache := bench.out))
        for folder, _ in entries(cache):  # for the sections that follow
            copy_entry(folder, bench.cache)
        times = run.results
        yield Row(f"{case.name}: Reading a frame", times["reading"])
        if case.bank:
            name = f"{case.name}: Fitting a bank of {times['bank frames']} frames"
            yield Row(name, times["fitting"], peak=run.peak, target="<= 45 s for 120")
        name = "Matte, keypoints and tracking" if case.bank else "Matte, keypoints, fitting and tracking"
        yield Row(f"{case.name}: {name}, a frame of {times['frames']}", times["tracking"], "s", run.peak, "<= 100 ms")
        yield Row(f"{case.name}: Loading a prepared take", times["loading"])


def start(bench: Bench) -> Rows:
    yield _repeated(bench, lambda: bench.vcap("--help")).row("vcap --help", "<= 0.3 s")
    for case in bench.cases:
        first = _repeated(bench, _render(bench, case, _cameras(bench, case)[0], "--frames", ":1"))
        yield first.row(f"{case.name}: First image from a prepared take", "<= 4 s")
    if bench.blender:
        yield Row("Enabling the add-on", _repeated(bench, bench.enabling).results["enabling"], target="<= 0.1 s")


def commands(bench: Bench) -> Rows:
    yield bench.vcap("doctor").row("vcap doctor")
    for case in map(bench.ready, bench.cases):
        yield _repeated(bench, lambda: bench.vcap("info", case.take)).row(f"{case.name}: vcap info")  # noqa: B023
        yield bench.vcap("convert", case.take, "-o", bench.out).row(f"{case.name}: vcap convert")
        orbit = "render", *case.arguments, "--orbit", "-o", bench.out
        yield bench.vcap(*orbit).row(f"{case.name}: vcap render --orbit")
        yield bench.vcap(*orbit).row(f"{case.name}: The same again, with nothing to do")
        yield bench.vcap("coverage", case.bank or case.take, "-o", bench.out / "a.png").row(
            f"{case.name}: vcap coverage"
        )
        for suffix in ("bvh", "npz"):
            run = bench.vcap("export", *case.arguments, "-o", bench.out / f"take.{suffix}")
            yield run.row(f"{case.name}: vcap export, as .{suffix}")
    yield bench.vcap("evaluate", bench.small.take.parent, "--no-vgg").row("small: vcap evaluate --no-vgg")


def shape(bench: Bench) -> Rows:
    motion, meshes, model = _motion(bench), bench.scratch / "meshes.npz", bench.scratch / "model"
    yield bench.vcap("shape", "train", *bench.small.arguments, "-o", model).row("small: vcap shape train")
    run = bench.python("generate", model=model, motion=motion, length=LOOP)
    yield Row("Generating a mesh, from Python", run.results["frame"], peak=run.peak)
    for suffix in ("npz", "glb"):
        run = bench.vcap("shape", "generate", model, motion, "--loop", LOOP, "-o", bench.out / f"a.{suffix}")
        yield run.row(f"vcap shape generate, {LOOP} s of motion as .{suffix}")
    bench.vcap("shape", "generate", "body", motion, "-o", meshes)
    yield bench.vcap("shape", "skeleton", meshes, "-o", bench.out / "a.bvh").row("small: vcap shape skeleton")


def operators(bench: Bench) -> Rows:
    for case in bench.cases:
        run = bench.in_blender("operators", bench.ready(case), out=bench.out, motion=_motion(bench))
        for name, value in run.results.items():
            yield Row(f"{case.name}: {name}", value, peak=run.peak)


def background(bench: Bench) -> Rows:
    """A batch's time for each further view leaves out the start, which is timed as a batch of one."""
    case, blend, plan = bench.ready(bench.large), bench.scratch / "shot.blend", bench.scratch / "plan.json"
    bench.in_blender("stage", case, blend=blend, plan=plan)
    cameras, count = _cameras(bench, case, plan)

    def command(*arguments: object) -> Measured:
        return bench.in_blender("command", blend=blend, arguments=list(map(str, arguments)))

    batches: list[Callable[[], Measured]] = [
        _render(bench, case, cameras, "--frames", ":1"),
        lambda: command("render", "-e", 1, "-o", bench.out),
        _render(bench, case, cameras),
        lambda: command("render", "-o", bench.out),
    ]
    rounds = [[batch() for batch in batches] for _ in range(bench.repeats)]  # in turn, so that all meet the same load
    first, their_first, whole, their_whole = map(middle, zip(*rounds, strict=True))
    each, theirs = (
        (many.seconds - one.seconds) / max(count - 1, 1) for many, one in ((whole, first), (their_whole, their_first))
    )
    yield Row(f"{case.name}: vcap render, each further view of {count}", each, peak=whole.peak)
    yield Row(f"{case.name}: -c vcap render, the same views", theirs, peak=their_whole.peak)
    yield Row("  over vcap render", theirs / each, "times", None, "<= 1.1")
    yield their_first.row(f"{case.name}: -c vcap render, the first image")
    yield command("bake").row(f"{case.name}: -c vcap bake")
    yield command("check").row(f"{case.name}: -c vcap check")
    yield command("pack", "-o", bench.out).row(f"{case.name}: -c vcap pack")
    yield command("shape", _motion(bench), "--loop", LOOP, "-o", bench.out).row(f"-c vcap shape, {LOOP} s of motion")


def long(bench: Bench) -> Rows:
    bench.ready(bench.small)
    folder, fits, takes = bench.scratch / "long", [], []
    bench.python("lengthen", bench.large, out=folder, takes=TAKES, banks=BANKS)
    for count in BANKS:
        run = bench.python("fit", bank=folder / f"bank{count}", cache=folder / f"cache{count}")
        fits.append(run.results["fitting"])
        yield Row(f"Fitting a bank of {count} frames", fits[-1], peak=run.peak)
    yield Row(f"  over {BANKS[0]} frames", fits[1] / fits[0], "times", None, "<= 2")
    for count in TAKES:
        case = Case("", folder / f"take{count}", folder / f"bank{BANKS[0]}")
        run = bench.python("stages", case, cache=folder / f"cache{BANKS[0]}", out=bench.out)
        takes.append(run.results["tracking"] + run.results["rendering"])
        for stage in ("tracking", "rendering"):
            yield Row(f"A take of {count} frames: {stage} a frame", run.results[stage], "s", run.peak, "< 2000 MB")
    yield Row(f"  both, over {TAKES[0]} frames", takes[1] / takes[0], "times", None, "<= 1.1")


def _repeated(bench: Bench, run: Callable[[], Measured]) -> Measured:
    return middle([run() for _ in range(bench.repeats)])


def _cameras(bench: Bench, case: Case, plan: Path | None = None) -> tuple[Path, int]:
    path = bench.scratch / "cameras.json"
    return path, bench.python("cameras", bench.ready(case), out=path, plan=plan).results["views"]


def _render(bench: Bench, case: Case, cameras: Path, *options: str) -> Callable[[], Measured]:
    return lambda: bench.vcap("render", *case.arguments, "--cameras", cameras, *options, "-o", bench.out)


def _motion(bench: Bench) -> Path:
    """The sample's own."""
    if not (path := bench.scratch / "motion.bvh").exists():
        bench.vcap("export", *bench.ready(bench.small).arguments, "-o", path)
    return path


SECTIONS: dict[str, Callable[[Bench], Rows]] = {
    each.__name__: each for each in (reference, prepare, view, start, commands, shape, operators, background, long)
}

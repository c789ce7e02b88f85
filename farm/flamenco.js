// A job type for Flamenco 3, to copy into the `scripts` folder beside its Manager. docs/farms.md has the steps.
// It has not been tried in Flamenco.

const JOB_TYPE = {
  label: "VCap",
  settings: [
    {
      key: "kind",
      type: "string",
      choices: ["shots", "frames"],
      default: "shots",
      description: "VCap's Render Shots, or Blender's own render of a baked scene",
    },
    { key: "output", type: "string", subtype: "dir_path", required: true, description: "A folder on the shared storage" },
    { key: "chunk_size", type: "int32", default: 50, description: "Frames in each task" },
    { key: "first", type: "int32", eval: "C.scene.frame_start", visible: "hidden" },
    { key: "last", type: "int32", eval: "C.scene.frame_end", visible: "hidden" },
    { key: "step", type: "int32", eval: "C.scene.frame_step", visible: "hidden" },
    { key: "blendfile", type: "string", required: true, visible: "web" },
  ],
};

function compileJob(job) {
  const { kind, output, chunk_size, first, last, step, blendfile } = job.settings;
  const blender = (args) =>
    author.Command("blender-render", { exe: "{blender}", exeArgs: "{blenderArgs}", argsBefore: [], blendfile, args });
  const stride = Math.max(chunk_size, 1) * step;

  for (let start = first; start <= last; start += stride) {
    const end = Math.min(start + stride - step, last);
    const frames = ["-s", `${start}`, "-e", `${end}`];
    const task = author.Task(`render-${start}-${end}`, "blender");
    if (kind == "frames") {
      task.addCommand(blender(["-c", "vcap", "check", "--baked", ...frames]));
      task.addCommand(blender(["-o", path.join(output, "####"), ...frames, "-a"]));
    } else {
      task.addCommand(blender(["-c", "vcap", "check", "--shots", ...frames]));
      task.addCommand(blender(["-c", "vcap", "render", ...frames, "-o", output]));
    }
    job.addTask(task);
  }
}

// Plays the tracks: finds each pose between its keys, and handles the controls.

const MOST_FOLLOWED = 2000;
const canvas = byId("canvas"), lastFrame = data.times.length - 1;
const HOME = { target: [0, 0, 0], distance: 2.7 * data.radius, turn: 0.5, tilt: 0.42 }, camera = { ...HOME };
let time = data.times[0], playing = lastFrame > 0, stale = true;

// The inverse of `_packed` in render/replay.py.
async function unpack(text, Numbers = Float32Array) {
  const letters = atob(text), deflated = new Uint8Array(letters.length);
  for (let k = 0; k < letters.length; k++) deflated[k] = letters.charCodeAt(k);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const bytes = new Uint8Array(planes.length), count = planes.length / 4;
  for (let byte = 0; byte < 4; byte++) for (let k = 0; k < count; k++) bytes[4 * k + byte] = planes[byte * count + k];
  return new Numbers(bytes.buffer);
}

// The last place from `low` up to `end` whose value is at most `value`.
function search(values, value, low = 0, end = values.length) {
  while (end - low > 1) {
    const middle = (low + end) >> 1;
    if (values[middle] <= value) low = middle;
    else end = middle;
  }
  return low;
}

// Writes the ten floats of a pose and a scale, and returns the track's role. `keys` has columns: frame, pose and role.
// `keys.scales` has three more, if any collider has a scale.
function poseAt(keys, track, frame, floats, at) {
  const rows = keys.length / 9, key = search(keys, frame, ...track.keys), next = Math.min(key + 1, track.keys[1] - 1);
  const share = next > key ? (frame - keys[key]) / (keys[next] - keys[key]) : 0;
  for (let k = 0; k < 7; k++) floats[at + k] = keys[(k + 1) * rows + key] * (1 - share) + keys[(k + 1) * rows + next] * share;
  const size = Math.hypot(floats[at + 3], floats[at + 4], floats[at + 5], floats[at + 6]);
  for (let k = 3; k < 7; k++) floats[at + k] /= size;
  for (let k = 0; k < 3; k++) {
    const scale = keys.scales ? keys.scales[k * rows + key] * (1 - share) + keys.scales[k * rows + next] * share : 1;
    floats[at + 7 + k] = track.scale[k] * scale;
  }
  return keys[8 * rows + key];
}

function fillBatch(batch, keys, frame, glass) {
  let solid = 0, clear = batch.floats.length;
  for (const track of batch.tracks) {
    if (frame < track.first || frame >= (track.end ?? Infinity)) continue;
    const opacity = glass && track.static ? Math.min(data.glass, track.colour[3]) : track.colour[3];
    const at = opacity < 255 ? (clear -= INSTANCE_SIZE) : (solid += INSTANCE_SIZE) - INSTANCE_SIZE;
    const colour = data.lit[poseAt(keys, track, frame, batch.floats, at)] ?? track.colour;
    batch.floats.set([colour[0] / 255, colour[1] / 255, colour[2] / 255, opacity / 255, +track.static], at + 10);
  }
  batch.solid = batch.floats.subarray(0, solid);
  batch.clear = batch.floats.subarray(clear);
}

// A soft body is a batch of one instance, whose mesh is filled anew whenever it has moved.
async function softBatch(renderer, track) {
  const keys = await unpack(track.vertices), triangles = await unpack(track.triangles, Uint32Array);
  const floats = new Float32Array((2 * keys.length) / track.frames.length);
  const instance = new Float32Array([...track.origin, 0, 0, 0, 1, 1, 1, 1, ...track.colour.map((x) => x / 255), 0]);
  return { track, keys, triangles, floats, instance, ball: false, mesh: { ...renderer.mesh(floats, triangles), twoSided: true } };
}

function fillSoftBatch(renderer, batch, frame) {
  const { track, keys, triangles, floats } = batch, { frames } = track, size = floats.length / 2;
  batch.solid = batch.clear = [];
  if (frame >= track.first && frame < (track.end ?? Infinity)) batch[track.colour[3] < 255 ? "clear" : "solid"] = batch.instance;
  const key = search(frames, frame), next = Math.min(key + 1, frames.length - 1);
  const share = frames[next] === frames[key] + 1 ? Math.max(frame - frames[key], 0) : 0; // keys further apart end a rest
  if (batch.filled === key + share) return;
  batch.filled = key + share;
  floats.fill(0);
  batch.middle = [...track.origin];
  for (let k = 0; k < size; k++) {
    const x = (floats[2 * k - (k % 3)] = keys[key * size + k] * (1 - share) + keys[next * size + k] * share);
    batch.middle[k % 3] += (3 * x) / size;
  }
  for (let k = 0; k < triangles.length; k += 3) {
    const starts = [6 * triangles[k], 6 * triangles[k + 1], 6 * triangles[k + 2]];
    const [a, b, c] = starts.map((at) => [floats[at], floats[at + 1], floats[at + 2]]);
    const normal = cross(along(b, a, -1), along(c, a, -1));
    for (const at of starts) for (let axis = 0; axis < 3; axis++) floats[at + 3 + axis] += normal[axis];
  }
  renderer.fill(batch.mesh.vertices, floats);
}

function play(on) {
  playing = on;
  byId("play").textContent = on ? "Pause" : "Play";
}

function seek(frame) {
  play(false);
  time = data.times[Math.max(0, Math.min(lastFrame, frame))];
  stale = true;
}

function goHome() {
  Object.assign(camera, HOME);
  byId("follow").value = "";
  stale = true;
}

const KEYS = {
  " ": () => play(!playing),
  ArrowLeft: () => seek(search(data.times, time) - 1),
  ArrowRight: () => seek(search(data.times, time) + 1),
};

function listen() {
  byId("frame").max = lastFrame;
  byId("frame").oninput = (event) => seek(+event.target.value);
  byId("play").onclick = () => play(!playing);
  byId("follow").onchange = () => ([camera.target, stale] = [HOME.target, true]);
  byId("glass").onchange = window.onresize = () => (stale = true);
  const moving = [...data.tracks.concat(data.soft).entries()].filter(([, track]) => !track.static);
  for (const [index, track] of moving.slice(0, MOST_FOLLOWED)) byId("follow").add(new Option(track.name, index));
  document.onkeydown = (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault(); // or the control that has the focus would act on it too
    KEYS[event.key]();
  };
  document.onkeyup = (event) => event.key !== " " || event.preventDefault();
  byId("glass").onkeydown = (event) => void (event.key === "Enter" && event.target.click());
  byId("home").onclick = goHome;
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = ({ buttons, shiftKey, movementX, movementY }) => {
    if (!buttons) return;
    if (buttons === 1 && !shiftKey) {
      camera.turn -= movementX / 200;
      camera.tilt = Math.max(-1.55, Math.min(1.55, camera.tilt + movementY / 200));
    } else {
      const [right, up] = bearing(camera.turn, camera.tilt), scale = (2 * camera.distance) / FOCAL / canvas.clientHeight;
      camera.target = along(along(camera.target, right, -movementX * scale), up, movementY * scale);
    }
    stale = true;
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    camera.distance *= Math.exp((event.deltaY * (event.deltaMode ? 30 : 1)) / 1000);
    stale = true;
  };
}

async function start() {
  const renderer = new Renderer(canvas), keys = await unpack(data.keys), ropes = await unpack(data.ropes);
  keys.scales = data.scales && (await unpack(data.scales));
  const batches = await Promise.all(data.meshes.map(async (mesh) => {
    const arrays = [await unpack(mesh.vertices), await unpack(mesh.triangles, Uint32Array)];
    return { ball: mesh.ball, plane: mesh.plane, mesh: renderer.mesh(...arrays), tracks: [] };
  }));
  for (const track of data.tracks) batches[track.mesh].tracks.push(track);
  for (const batch of batches) batch.floats = new Float32Array(INSTANCE_SIZE * batch.tracks.length);
  const soft = await Promise.all(data.soft.map((track) => softBatch(renderer, track)));

  function draw() {
    const whole = search(data.times, time), followed = data.tracks[byId("follow").value];
    const frame = whole + (whole < lastFrame ? (time - data.times[whole]) / (data.times[whole + 1] - data.times[whole]) : 0);
    const size = [canvas.clientWidth, canvas.clientHeight].map((length) => Math.round(length * devicePixelRatio));
    if (size[0] !== canvas.width || size[1] !== canvas.height) [canvas.width, canvas.height] = size;
    if (followed) {
      const pose = [];
      poseAt(keys, followed, Math.max(frame, followed.first), pose, 0);
      camera.target = pose.slice(0, 3);
    }
    for (const batch of batches) fillBatch(batch, keys, frame, byId("glass").checked);
    for (const batch of soft) fillSoftBatch(renderer, batch, frame);
    if (byId("follow").value) camera.target = soft[byId("follow").value - data.tracks.length]?.middle ?? camera.target;
    renderer.draw(camera, batches.concat(soft), ropes.subarray(6 * data.firstRopes[whole], 6 * data.firstRopes[whole + 1]));
    byId("frame").value = whole;
    byId("time").textContent = `${time.toFixed(3)} s`;
  }

  let before;
  function tick(now) {
    if (playing) time += Math.min((now - (before ?? now)) / 1000, 0.1) * byId("speed").value;
    if (time > data.times[lastFrame]) time = data.times[0];
    if (playing || stale) draw();
    [before, stale] = [now, false];
    requestAnimationFrame(tick);
  }
  listen();
  play(playing);
  requestAnimationFrame(tick);
  byId("hint").textContent = "Drag to orbit, shift-drag to pan, scroll to zoom. Space plays, arrows step.";
}

start().catch((error) => (byId("hint").textContent = error.message));

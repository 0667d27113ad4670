// Draws instanced meshes with WebGL 2, under one sun that casts shadows. A camera is an eye and three axes.

const dot = (p, q) => p[0] * q[0] + p[1] * q[1] + p[2] * q[2];
const cross = (p, q) => [p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]];
const along = (p, q, amount) => p.map((x, axis) => x + q[axis] * amount);
const FOCAL = 2.6;
const SKY = [0.89, 0.92, 0.955];
const SHADOW_SIZE = 2048;
const INSTANCE = [3, 4, 3, 4, 1]; // floats of position, rotation, scale, colour, and whether it is static
const INSTANCE_SIZE = INSTANCE.reduce((sum, size) => sum + size);

// The axes of an eye that circles at these angles. Its third axis points back, at the eye.
function bearing(turn, tilt) {
  const [x, y, z] = data.axes;
  const right = along(along([0, 0, 0], x, Math.cos(turn)), z, -Math.sin(turn));
  const back = along(along([0, 0, 0], cross(right, y), Math.cos(tilt)), y, Math.sin(tilt));
  return [right, cross(back, right), back];
}

const VERTEX = `#version 300 es
layout(location = 0) in vec3 vertex; layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 position; layout(location = 3) in vec4 rotation; layout(location = 4) in vec3 scale;
layout(location = 5) in vec4 colour; layout(location = 6) in float fixedInPlace;
uniform mat4 camera;
out vec3 world, facing, local, localFacing; flat out vec4 tint; flat out float tiled;
vec3 rotate(vec3 v) { return v + 2. * cross(rotation.xyz, cross(rotation.xyz, v) + rotation.w * v); }
void main() {
  local = vertex * scale; localFacing = normal / scale;
  world = position + rotate(local); facing = rotate(localFacing); tint = colour; tiled = fixedInPlace;
  gl_Position = camera * vec4(world, 1);
}`;
const DEPTH = `#version 300 es
void main() {}`;
const SHADED = `#version 300 es
precision highp float;
in vec3 world, facing, local, localFacing; flat in vec4 tint; flat in float tiled;
uniform highp sampler2DShadow shadows; uniform mat4 sunCamera; uniform vec3 sun, up, eye, sky;
uniform float texel, tile, horizon, ball;
out vec4 pixel;
void main() {
  vec3 n = normalize(gl_FrontFacing ? facing : -facing), seen = (sunCamera * vec4(world + n * texel * 2., 1)).xyz * .5 + .5;
  float lit = 0.;
  for (int k = 0; k < 9; k++) lit += texture(shadows, seen + vec3(k % 3 - 1, k / 3 - 1, -.5) / ${SHADOW_SIZE}.) / 9.;
  if (any(greaterThan(abs(seen - .5), vec3(.498)))) lit = 1.;
  vec3 base = pow(tint.rgb, vec3(2.2)), cells = local / tile;
  if (ball * (1. - tiled) * local.x * local.z > 0.) base *= .62; // so that spin shows
  vec3 width = fwidth(cells), line = 1. - min(abs(fract(cells + .5) - .5) / max(width, 1e-6), 1.);
  line *= step(abs(normalize(localFacing)), vec3(.7)) * max(1. - 5. * width, 0.);
  base *= 1. - .16 * tiled * max(line.x, max(line.y, line.z));
  float direct = max(dot(n, sun), 0.) * lit;
  vec3 light = mix(vec3(.25, .24, .24), vec3(.46, .5, .57), dot(n, up) * .5 + .5) + direct * vec3(.82, .77, .68);
  float gleam = pow(max(dot(n, normalize(sun + normalize(eye - world))), 0.), 50.) * direct * .12;
  float haze = smoothstep(.15, 1., distance(eye, world) / horizon);
  pixel = vec4(mix(pow(base * light + gleam, vec3(1. / 2.2)), sky, haze), tint.a);
}`;

// A matrix for OpenGL, from how far each of x, y, z and w rises along the axes [right, up, back] and its offset.
function projection(eye, axes, rows) {
  const matrix = new Float32Array(16);
  rows.forEach(([axis, gain, offset], row) => {
    for (let column = 0; column < 3; column++) matrix[4 * column + row] = axes[axis][column] * gain;
    matrix[12 + row] = offset - dot(axes[axis], eye) * gain;
  });
  return matrix;
}

class Renderer {
  constructor(canvas) {
    const gl = (this.gl = canvas.getContext("webgl2", { alpha: false, preserveDrawingBuffer: true }));
    if (!gl) throw new Error("This replay needs a browser with WebGL 2.");
    this.depth = this.program(DEPTH);
    this.shaded = this.program(SHADED);
    this.shadows = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, this.shadows);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT24, SHADOW_SIZE, SHADOW_SIZE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    this.shadowTarget = gl.createFramebuffer();
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.shadowTarget);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, this.shadows, 0);
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    this.lines = this.mesh(new Float32Array(), new Uint32Array());
  }

  program(fragment) {
    const gl = this.gl, program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, fragment]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    return program;
  }

  // `vertices` has a position and a normal for each.
  mesh(vertices, triangles) {
    const gl = this.gl, mesh = { layout: gl.createVertexArray(), indices: triangles.length };
    gl.bindVertexArray(mesh.layout);
    let location = 0;
    [mesh.vertices, mesh.instances] = [[3, 3], INSTANCE].map((sizes, divisor) => {
      const buffer = gl.createBuffer(), stride = 4 * sizes.reduce((sum, size) => sum + size);
      this.fill(buffer, divisor ? new Float32Array() : vertices);
      let offset = 0;
      for (const size of sizes) {
        gl.enableVertexAttribArray(location);
        gl.vertexAttribPointer(location, size, gl.FLOAT, false, stride, offset);
        gl.vertexAttribDivisor(location++, divisor);
        offset += 4 * size;
      }
      return buffer;
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, triangles, gl.STATIC_DRAW);
    return mesh;
  }

  fill(buffer, floats) {
    this.gl.bindBuffer(this.gl.ARRAY_BUFFER, buffer);
    this.gl.bufferData(this.gl.ARRAY_BUFFER, floats, this.gl.DYNAMIC_DRAW);
  }

  use(program, uniforms) {
    const gl = this.gl;
    gl.useProgram(program);
    for (const [name, value] of Object.entries(uniforms)) {
      const place = gl.getUniformLocation(program, name);
      if (value.length === 16) gl.uniformMatrix4fv(place, false, value);
      else if (value.length) gl.uniform3fv(place, value);
      else gl.uniform1f(place, value);
    }
  }

  instances(mesh, floats) {
    if (!floats.length) return;
    this.gl[mesh.twoSided ? "disable" : "enable"](this.gl.CULL_FACE);
    this.gl.bindVertexArray(mesh.layout);
    this.fill(mesh.instances, floats);
    this.gl.drawElementsInstanced(this.gl.TRIANGLES, mesh.indices, this.gl.UNSIGNED_INT, 0, floats.length / INSTANCE_SIZE);
  }

  // Each batch has a mesh and the floats of its `solid` and `clear` instances. `ropes` has two points for each.
  draw({ target, distance, turn, tilt }, batches, ropes) {
    const gl = this.gl, { width, height } = gl.canvas;
    const sunAxes = bearing(-0.55, 0.95), reach = 0.9 * distance;
    const sunCamera = projection(target, sunAxes, [[0, 1 / reach, 0], [1, 1 / reach, 0], [2, -0.4 / reach, 0], [2, 0, 1]]);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.shadowTarget);
    gl.viewport(0, 0, SHADOW_SIZE, SHADOW_SIZE);
    gl.depthMask(true);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    this.use(this.depth, { camera: sunCamera });
    for (const batch of batches) if (!batch.plane) this.instances(batch.mesh, batch.solid);

    const axes = bearing(turn, tilt), eye = along(target, axes[2], distance), short = Math.min(width, height);
    const lens = [[0, (FOCAL * short) / width, 0], [1, (FOCAL * short) / height, 0], [2, -1, -distance / 25], [2, -1, 0]];
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.viewport(0, 0, width, height);
    gl.clearColor(...SKY, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    this.use(this.shaded, {
      camera: projection(eye, axes, lens), sunCamera, eye, sun: sunAxes[2], up: data.axes[1], sky: SKY,
      texel: (2 * reach) / SHADOW_SIZE, tile: 10 ** Math.round(Math.log10(data.radius / 8)),
      horizon: 8 * Math.max(distance, 2 * data.radius),
    });
    gl.bindVertexArray(this.lines.layout);
    this.fill(this.lines.vertices, Float32Array.from({ length: 2 * ropes.length }, (_, k) =>
      k % 6 < 3 ? ropes[3 * Math.floor(k / 6) + (k % 6)] : data.axes[1][k % 3]));
    this.fill(this.lines.instances, new Float32Array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0.25, 0.2, 0.17, 1, 0]));
    gl.drawArraysInstanced(gl.LINES, 0, ropes.length / 3, 1);
    for (const part of ["solid", "clear"]) {
      gl.depthMask(part === "solid");
      for (const batch of batches) {
        this.use(this.shaded, { ball: +batch.ball });
        this.instances(batch.mesh, batch[part]);
      }
    }
  }
}

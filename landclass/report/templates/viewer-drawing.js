// Draws on the canvas: rasters and images first, then shapes, marks and coordinates.

import { Transform } from "./viewer-camera.js";
import { paintLevel } from "./viewer-data.js";

const INK = "#22272e";
const ERROR_COLOUR = "#d6001c";
const PLACE_COLOUR = "#ffe600";
const SMALLEST_SHAPE = 4; // screen pixels; a smaller one is drawn as a dot
const SHAPES_A_PATH = 200; // longer paths are slow to stroke
const TICK_SPACING = 90; // screen pixels, at least

/** Pack "#rrggbb" and an opacity up to 255 as one pixel of an ImageData. */
export function pixelOf(colour, opacity = 255) {
  const channels = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
  return new Uint32Array(new Uint8Array([...channels, opacity]).buffer)[0];
}

/** Give the pixels for confidences from 0 to 100 per cent, between evenly spaced colours. */
export function rampPalette(colours) {
  const palette = new Uint32Array(256);
  const channels = new Uint8ClampedArray(palette.buffer);
  const stops = new Uint8Array(Uint32Array.from(colours, (colour) => pixelOf(colour)).buffer);
  for (let percent = 0; percent <= 100; percent++) {
    const along = (percent / 100) * (colours.length - 1);
    const stop = Math.min(Math.floor(along), colours.length - 2);
    for (let channel = 0; channel < 4; channel++) {
      const [low, high] = [stops[4 * stop + channel], stops[4 * stop + 4 + channel]];
      channels[4 * percent + channel] = low + (high - low) * (along - stop);
    }
  }
  return palette;
}

/** Give the largest of 1, 2 or 5 times a power of ten that is at most `most`. */
export function roundLength(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2].find((factor) => factor * power <= most) ?? 1);
}

export class Painter {
  constructor(canvas, camera, shape) {
    Object.assign(this, { canvas, camera, shape });
    this.context = canvas.getContext("2d");
    this.scratch = document.createElement("canvas");
  }

  /** Size the canvas for the screen, and clear it. Coordinates are then screen pixels. */
  begin() {
    const { canvas, camera, scratch } = this;
    this.density = Math.min(window.devicePixelRatio, 2);
    canvas.width = Math.max(Math.round(camera.width * this.density), 1);
    canvas.height = Math.max(Math.round(camera.height * this.density), 1);
    if (this.image?.width !== canvas.width || this.image.height !== canvas.height) {
      [scratch.width, scratch.height] = [canvas.width, canvas.height];
      this.image = new ImageData(canvas.width, canvas.height);
    }
    const toCanvas = new Transform(this.density, 0, 0, this.density, 0, 0);
    this.toCanvas = toCanvas.after(camera.toScreen);
    this.context.setTransform(...toCanvas.terms);
  }

  /** Call `draw`, which then paints only between two shares of the width. */
  between(from, to, draw) {
    const { context, camera } = this;
    if (from >= to) return;
    context.save();
    context.beginPath();
    context.rect(from * camera.width, 0, (to - from) * camera.width, camera.height);
    context.clip();
    draw();
    context.restore();
  }

  /** Draw a raster as well as can be done now. If that is not its best, give a promise of more. */
  raster(raster, palette) {
    const { camera, context, image, scratch } = this;
    const [size, box] = [1 / (camera.magnification * this.density), camera.visible];
    const [ready, wanted] = [raster.readyLevel(size, box), raster.levelFor(size)];
    if (ready) {
      paintLevel(image, ready, palette, this.toCanvas.inverse(), this.shape);
      scratch.getContext("2d").putImageData(image, 0, 0);
      context.drawImage(scratch, 0, 0, image.width / this.density, image.height / this.density);
    }
    return ready === wanted ? null : wanted.load(box);
  }

  /** Draw pictures that each hold every `step`-th pixel from a column and a row on. */
  pictures(pictures) {
    const { context } = this;
    context.save();
    context.setTransform(...this.toCanvas.terms);
    context.beginPath();
    context.rect(0, 0, this.shape[1], this.shape[0]);
    context.clip();
    for (const { image, step, column, row } of pictures) {
      const margin = (step - 1) / 2;
      context.imageSmoothingEnabled = step > 1 || this.camera.magnification < 2;
      const size = [image.naturalWidth * step, image.naturalHeight * step];
      context.drawImage(image, column - margin, row - margin, ...size);
    }
    context.restore();
  }

  /** Stroke a path in a colour, with a rim that shows on any ground. */
  outline(path, colour, width, rim = INK, rimWidth = 1) {
    const { context } = this;
    context.lineJoin = "round";
    Object.assign(context, { strokeStyle: rim, lineWidth: width + 2 * rimWidth });
    context.stroke(path);
    Object.assign(context, { strokeStyle: colour, lineWidth: width });
    context.stroke(path);
  }

  /** Outline the training shapes in the colours of their classes. */
  shapes(shapes, classes) {
    const { camera, context } = this;
    const [left, top, right, bottom] = camera.visible;
    const { toScreen, magnification } = camera;
    const byClass = classes.map(() => []);
    const dots = new Map(); // one for each cell of the screen, however many shapes lie there
    for (const shape of shapes) {
      const [x0, y0, x1, y1] = shape.box;
      if (x1 < left || x0 > right || y1 < top || y0 > bottom) continue;
      if (Math.max(x1 - x0, y1 - y0) * magnification >= SMALLEST_SHAPE) {
        byClass[shape.position].push(shape);
        continue;
      }
      const [x, y] = toScreen.apply((x0 + x1) / 2, (y0 + y1) / 2);
      dots.set(Math.round(y / 8) * 1e4 + Math.round(x / 8), [x, y, shape.position]);
    }
    for (const [x, y, position] of dots.values()) {
      context.fillStyle = INK;
      context.fillRect(x - 4, y - 4, 8, 8);
      context.fillStyle = "#fff";
      context.fillRect(x - 3, y - 3, 6, 6);
      context.fillStyle = classes[position].colour;
      context.fillRect(x - 2, y - 2, 4, 4);
    }
    byClass.forEach((own, position) => {
      for (let start = 0; start < own.length; start += SHAPES_A_PATH) {
        const rings = own.slice(start, start + SHAPES_A_PATH).flatMap((shape) => shape.rings);
        // A class's own colour alone would vanish on the map, which has that colour there too.
        this.outline(pathOf(rings, toScreen), classes[position].colour, 1.5, "#fff", 1.5);
      }
    });
  }

  errors(errors) {
    for (const { column, row } of errors) {
      const [x, y] = this.camera.toScreen.apply(column, row);
      const cross = new Path2D(`M${x - 4} ${y - 4}l8 8m0 -8l-8 8`);
      this.outline(cross, ERROR_COLOUR, 2.5, "#fff");
    }
  }

  places(places) {
    for (const [column, row] of places) {
      const ring = new Path2D();
      ring.arc(...this.camera.toScreen.apply(column, row), 20, 0, 2 * Math.PI);
      this.outline(ring, PLACE_COLOUR, 3);
    }
  }

  spot(column, row) {
    const [x, y] = this.camera.toScreen.apply(column + 0.5, row + 0.5);
    const sight = new Path2D(`M${x - 16} ${y}h10m12 0h10M${x} ${y - 16}v10m0 12v10`);
    this.outline(sight, "#fff", 2);
  }

  /** Label round map coordinates along the top and the left edge. */
  ticks() {
    const { camera, context } = this;
    const toScreen = camera.planeToScreen.after(camera.mapToPlane);
    const [west, south, east, north] = toScreen
      .inverse()
      .around([0, 0, camera.width, camera.height]);
    const spacing = roundLength((2.5 * TICK_SPACING) / camera.scale);
    const decimals = Math.max(-Math.floor(Math.log10(spacing) + 1e-9), 0);
    const label = (value, x, y, angle) => {
      context.save();
      context.translate(x, y);
      context.rotate(angle);
      this.outline(new Path2D("M0 0v5"), INK, 1, "#fff");
      Object.assign(context, { font: "11px system-ui, sans-serif", textAlign: "center" });
      const text = value.toFixed(decimals);
      const width = context.measureText(text).width + 4;
      context.fillStyle = "#fffd";
      context.fillRect(-width / 2, 5, width, 14);
      context.fillStyle = INK;
      context.fillText(text, 0, 16);
      context.restore();
    };
    const isClear = (at, size) => at > 40 && at < size - 40; // of the corners
    for (let at = Math.ceil(west / spacing); at * spacing < east; at++) {
      const [x] = toScreen.apply(at * spacing, 0);
      if (isClear(x, camera.width)) label(at * spacing, x, 0, 0);
    }
    for (let at = Math.ceil(south / spacing); at * spacing < north; at++) {
      const [, y] = toScreen.apply(0, at * spacing);
      if (isClear(y, camera.height)) label(at * spacing, 0, y, -Math.PI / 2);
    }
  }
}

function pathOf(rings, toScreen) {
  const path = new Path2D();
  for (const ring of rings) {
    const [x, y] = toScreen.apply(ring[0], ring[1]);
    if (ring.length === 2) path.rect(x - 2, y - 2, 4, 4);
    else path.moveTo(x, y);
    for (let at = 2; at < ring.length; at += 2) {
      path.lineTo(...toScreen.apply(ring[at], ring[at + 1]));
    }
  }
  return path;
}

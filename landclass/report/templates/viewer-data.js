// Unpacks what landclass put into the page: rasters as tiles, and the training shapes.

const TILE = 512; // as in viewer_tiles.py
const MOST_TILES = 160; // that a level keeps unpacked

/** Turn compressed base64 text into an ArrayBuffer. */
async function unpack(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

function tileValues(buffer, bits) {
  if (bits === 16) return new Uint16Array(buffer);
  const bytes = new Uint8Array(buffer);
  if (bits === 8) return bytes;
  const values = new Uint8Array(2 * bytes.length);
  for (let at = 0; at < bytes.length; at++) {
    values[2 * at] = bytes[at] & 15;
    values[2 * at + 1] = bytes[at] >> 4;
  }
  return values;
}

/** Every `step`-th row and column of the map. Each stands for the pixels nearest to it. */
class Level {
  constructor({ step, width, height, tiles }, bits) {
    Object.assign(this, { step, width, height, bits, texts: tiles });
    this.across = Math.ceil(width / TILE);
    this.tiles = new Array(tiles.length).fill(null);
    this.loading = new Map();
  }

  /** Find the column and row of this level for a place in the map's pixel coordinates. */
  cell(column, row) {
    const find = (at, size) => {
      const index = Math.floor((at + (this.step - 1) / 2) / this.step);
      return Math.max(0, Math.min(index, size - 1));
    };
    return [find(column, this.width), find(row, this.height)];
  }

  /** List the tiles that a box of [left, top, right, bottom] touches. */
  tilesUnder(box) {
    const corners = [...this.cell(box[0], box[1]), ...this.cell(box[2], box[3])];
    const [left, top, right, bottom] = corners.map((at) => Math.floor(at / TILE));
    const found = [];
    for (let y = top; y <= bottom; y++) {
      for (let x = left; x <= right; x++) found.push(y * this.across + x);
    }
    return found;
  }

  has(box) {
    return this.tilesUnder(box).every((index) => this.tiles[index]);
  }

  /** Unpack the tiles under a box, and give their values. */
  load(box) {
    const wanted = this.tilesUnder(box);
    if (this.loading.size > MOST_TILES + wanted.length) this.keepOnly(wanted);
    return Promise.all(wanted.map((index) => this.loadTile(index)));
  }

  loadTile(index) {
    if (!this.loading.has(index)) {
      const keep = (buffer) => {
        this.tiles[index] = tileValues(buffer, this.bits);
        return this.tiles[index];
      };
      this.loading.set(index, unpack(this.texts[index]).then(keep));
    }
    return this.loading.get(index);
  }

  keepOnly(wanted) {
    for (const index of this.loading.keys()) {
      if (wanted.includes(index)) continue;
      this.loading.delete(index);
      this.tiles[index] = null;
    }
  }
}

/** Whole numbers on the map's grid, in levels from the finest to the coarsest. */
export class Raster {
  constructor({ levels, bits }) {
    this.levels = levels.map((level) => new Level(level, bits));
    this.step = this.levels[0].step;
  }

  /** Read the nearest pixel that the page holds: its value, column and row. */
  async read(column, row) {
    const level = this.levels[0];
    const [x, y] = level.cell(column, row);
    const [tile] = await level.load([column, row, column, row]);
    const value = tile[(y % TILE) * TILE + (x % TILE)];
    return { value, column: x * this.step, row: y * this.step };
  }

  /** Choose the level that suits a screen pixel of `size` map pixels. */
  levelFor(size) {
    return this.levels.findLast((level) => level.step <= 1.5 * size) ?? this.levels[0];
  }

  /** Give the best level that can be drawn at once, if any. */
  readyLevel(size, box) {
    const wanted = this.levelFor(size);
    return this.levels.find((level) => level.step >= wanted.step && level.has(box));
  }
}

/** Colour an ImageData from a level. `toPixel` turns its coordinates into the map's. */
export function paintLevel(image, level, palette, toPixel, [mapHeight, mapWidth]) {
  const out = new Uint32Array(image.data.buffer);
  const { a, b, c, d, e, f } = toPixel;
  const { step, tiles, across } = level;
  const [shift, perPixel] = [(step - 1) / 2, 1 / step];
  const [lastX, lastY, width] = [level.width - 1, level.height - 1, image.width];
  for (let top = 0; top < image.height; top++) {
    let column = a * 0.5 + c * (top + 0.5) + e;
    let row = b * 0.5 + d * (top + 0.5) + f;
    for (let at = top * width; at < (top + 1) * width; at++, column += a, row += b) {
      if (column < 0 || row < 0 || column >= mapWidth || row >= mapHeight) {
        out[at] = 0;
        continue;
      }
      // This is `Level.cell` and the look-up in tiles of 512, written out for speed.
      const x = Math.min(((column + shift) * perPixel) | 0, lastX);
      const y = Math.min(((row + shift) * perPixel) | 0, lastY);
      const tile = tiles[(y >> 9) * across + (x >> 9)];
      out[at] = tile ? palette[tile[((y & 511) << 9) | (x & 511)]] : 0;
    }
  }
}

/** Unpack one truth file's shapes: each with its id, class position, rings and box. */
export async function unpackShapes(file) {
  const parts = [file.positions, file.ringShapes, file.ringSizes, file.points];
  const buffers = await Promise.all(parts.map(unpack));
  const [positions, ringShapes, ringSizes, moves] = buffers.map((data) => new Int32Array(data));
  const ids = JSON.parse(new TextDecoder().decode(await unpack(file.ids)));
  const shapes = ids.map((id, at) => ({
    id,
    file,
    position: positions[at],
    rings: [],
    box: [Infinity, Infinity, -Infinity, -Infinity],
  }));
  let [owner, x, y, next] = [0, 0, 0, 0];
  ringSizes.forEach((size, index) => {
    owner += ringShapes[index];
    const { rings, box } = shapes[owner];
    const ring = [];
    for (let vertex = 0; vertex < size; vertex++) {
      x += moves[next++] / file.precision;
      y += moves[next++] / file.precision;
      ring.push(x, y);
      box[0] = Math.min(box[0], x);
      box[1] = Math.min(box[1], y);
      box[2] = Math.max(box[2], x);
      box[3] = Math.max(box[3], y);
    }
    rings.push(ring);
  });
  return shapes;
}

/** Tell whether a polygon holds a place, or a point lies within `reach` of it. */
export function shapeHolds({ rings, box }, x, y, reach) {
  if (x < box[0] - reach || y < box[1] - reach || x > box[2] + reach || y > box[3] + reach) {
    return false;
  }
  let inside = false;
  for (const ring of rings) {
    if (ring.length === 2 && Math.hypot(ring[0] - x, ring[1] - y) <= reach) return true;
    for (let at = 2; at < ring.length; at += 2) {
      const [x0, y0, x1, y1] = ring.slice(at - 2, at + 2);
      const spansRow = y0 > y !== y1 > y;
      if (spansRow && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
    }
  }
  return inside;
}

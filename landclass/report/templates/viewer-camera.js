// Where things lie: on the screen, on the map's pixels, in map coordinates and on the Earth.

const EARTH_RADIUS = 6371008.8; // metres
const DEGREES = 180 / Math.PI;
const LARGEST_PIXEL = 64; // on the screen
const PLACE_SIDE = 80; // map pixels that are shown around a place

/** An affine transform, with a canvas's order of terms. DOMMatrix is too coarse in Firefox. */
export class Transform {
  constructor(a, b, c, d, e, f) {
    Object.assign(this, { a, b, c, d, e, f });
  }

  get terms() {
    return [this.a, this.b, this.c, this.d, this.e, this.f];
  }

  apply(x, y) {
    return [this.a * x + this.c * y + this.e, this.b * x + this.d * y + this.f];
  }

  /** Give the transform that applies `inner` and then this one. */
  after(inner) {
    const linear = new Transform(this.a, this.b, this.c, this.d, 0, 0);
    return new Transform(
      ...linear.apply(inner.a, inner.b),
      ...linear.apply(inner.c, inner.d),
      ...this.apply(inner.e, inner.f),
    );
  }

  inverse() {
    const { a, b, c, d, e, f } = this;
    const terms = [d, -b, -c, a, c * f - d * e, b * e - a * f];
    return new Transform(...terms.map((term) => term / (a * d - b * c)));
  }

  /** Give the box around a transformed box of [left, top, right, bottom]. */
  around([x0, y0, x1, y1]) {
    const corners = [
      this.apply(x0, y0),
      this.apply(x1, y0),
      this.apply(x0, y1),
      this.apply(x1, y1),
    ];
    const [xs, ys] = [corners.map(([x]) => x), corners.map(([, y]) => y)];
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  }
}

/** Which part of the map is on the screen. North is always up. */
export class Camera {
  constructor({ shape, transform, upright }) {
    this.toMap = new Transform(...transform);
    // The plane has x to the right and y down, with equal lengths of ground along both.
    this.mapToPlane = new Transform(1, 0, 0, upright, 0, 0);
    this.toPlane = this.mapToPlane.after(this.toMap);
    this.extent = this.toPlane.around([0, 0, shape[1], shape[0]]);
    const { a, b, c, d } = this.toPlane;
    this.pixelSide = Math.sqrt(Math.abs(a * d - b * c));
    this.resize(1, 1);
    this.reset();
  }

  resize(width, height) {
    Object.assign(this, { width, height });
    const [left, top, right, bottom] = this.extent;
    this.wholeScale = Math.min(width / (right - left), height / (bottom - top));
  }

  reset() {
    const [left, top, right, bottom] = this.extent;
    this.zoom = 1;
    this.centre = [(left + right) / 2, (top + bottom) / 2];
  }

  get scale() {
    return this.zoom * this.wholeScale;
  }

  /** How many screen pixels one map pixel is wide. */
  get magnification() {
    return this.scale * this.pixelSide;
  }

  get planeToScreen() {
    const { scale, centre, width, height } = this;
    const [x, y] = [width / 2 - scale * centre[0], height / 2 - scale * centre[1]];
    return new Transform(scale, 0, 0, scale, x, y);
  }

  /** The transform from the map's pixel coordinates to the screen. */
  get toScreen() {
    return this.planeToScreen.after(this.toPlane);
  }

  /** The box on the screen, in the map's pixel coordinates. */
  get visible() {
    return this.toScreen.inverse().around([0, 0, this.width, this.height]);
  }

  moveTo(x, y) {
    const [left, top, right, bottom] = this.extent;
    this.centre = [Math.min(Math.max(x, left), right), Math.min(Math.max(y, top), bottom)];
  }

  /** Drag the map by some screen pixels. */
  pan(across, down) {
    this.moveTo(this.centre[0] - across / this.scale, this.centre[1] - down / this.scale);
  }

  setZoom(zoom) {
    const most = Math.max(LARGEST_PIXEL / (this.wholeScale * this.pixelSide), 4);
    this.zoom = Math.min(Math.max(zoom, 1), most);
  }

  /** Zoom so that the ground at a point of the screen stays there. */
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const before = this.zoom;
    this.setZoom(before * factor);
    const growth = this.zoom / before - 1;
    this.pan((this.width / 2 - x) * growth, (this.height / 2 - y) * growth);
    if (factor < 1 && this.zoom === 1) this.reset();
  }

  /** Centre on map coordinates, with room for any bounds of [west, south, east, north]. */
  show(x, y, bounds = [x, y, x, y]) {
    const [left, top, right, bottom] = this.mapToPlane.around(bounds);
    const side = Math.max(2.5 * Math.max(right - left, bottom - top), PLACE_SIDE * this.pixelSide);
    const zoom = Math.min(this.width, this.height) / side / this.wholeScale;
    const isSmall = this.extent[2] - this.extent[0] > 3 * Math.max(right - left, bottom - top);
    this.setZoom(isSmall ? Math.max(zoom, 2) : zoom);
    this.moveTo(...this.mapToPlane.apply(x, y));
  }
}

/**
 * Longitude and latitude, from a square lattice of directions from the Earth's centre.
 * Unlike degrees, directions interpolate smoothly across the poles and the antimeridian.
 */
export class Globe {
  constructor(lattice, shape) {
    Object.assign(this, { lattice, shape });
  }

  /** Give the first of the four nodes around a share of the way, and their cubic weights. */
  weights(share) {
    const last = this.lattice.length - 1;
    const first = Math.min(Math.max(Math.floor(share * last) - 1, 0), last - 3);
    const t = share * last - first;
    const weights = [
      ((t - 1) * (t - 2) * (t - 3)) / -6,
      (t * (t - 2) * (t - 3)) / 2,
      (t * (t - 1) * (t - 3)) / -2,
      (t * (t - 1) * (t - 2)) / 6,
    ];
    return [first, weights];
  }

  /** Give the direction of a place in pixel coordinates, or null near the edge of the world. */
  direction(column, row) {
    const [top, down] = this.weights(row / this.shape[0]);
    const [left, across] = this.weights(column / this.shape[1]);
    let sum = [0, 0, 0];
    for (let y = 0; y < 4; y++) {
      for (let x = 0; x < 4; x++) {
        const node = this.lattice[top + y][left + x];
        if (node[0] === null) return null;
        sum = sum.map((value, axis) => value + down[y] * across[x] * node[axis]);
      }
    }
    return sum;
  }

  degrees(column, row) {
    const direction = this.direction(column, row);
    if (!direction) return null;
    const [x, y, z] = direction;
    return [Math.atan2(y, x) * DEGREES, Math.atan2(z, Math.hypot(x, y)) * DEGREES];
  }

  /** Measure the ground between two places that lie close together. */
  metres(from, to) {
    const [start, end] = [this.direction(...from), this.direction(...to)];
    if (!start || !end) return null;
    return EARTH_RADIUS * Math.hypot(...start.map((value, axis) => value - end[axis]));
  }
}

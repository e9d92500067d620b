// The map viewer: its state, and the controls of viewer.html. The data comes from viewer.py.

import { Camera, Globe } from "./viewer-camera.js";
import { Raster, unpackShapes } from "./viewer-data.js";
import { Painter, pixelOf, rampPalette, roundLength } from "./viewer-drawing.js";
import { listenToDivider, listenToKeys, listenToPointers, listenToWheel } from "./viewer-input.js";
import { describeSpot, showRows } from "./viewer-spot.js";

const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
const OUTLIER_PALETTE = new Uint32Array([0, pixelOf("#ff00c8", 170)]);
const CONFIDENCE_PALETTE = rampPalette(VIRIDIS);
const LONGEST_BAR = 130; // screen pixels

class Viewer {
  constructor(root, data, pictures) {
    Object.assign(this, { root, data, pictures });
    this.maps = data.maps.map((map) => ({ ...map, raster: new Raster(map.raster) }));
    this.confidence = data.confidence && new Raster(data.confidence);
    this.outliers = data.outliers && new Raster(data.outliers);
    this.globe = data.lattice && new Globe(data.lattice, data.shape);
    this.step = this.maps[0].raster.step;
    this.camera = new Camera(data);
    this.painter = new Painter(this.find("canvas"), this.camera, data.shape);
    this.split = 0;
    this.spot = null;
    this.shapes = null;
    this.readings = 0;
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  shows(layer) {
    return Boolean(this.find(`[name=${layer}]`)?.checked);
  }

  /** Take the still picture's place, once there is something to show instead. */
  async start() {
    const [height, width] = this.data.shape;
    const coarsest = this.maps.map(({ raster }) => raster.levels.at(-1));
    await Promise.all(coarsest.map((level) => level.load([0, 0, width, height])));
    const [frame, canvas] = [this.find(".viewer-frame"), this.find("canvas")];
    this.root.classList.add("live");
    this.offerSides();
    this.offerClasses();
    this.find(".viewer-detail").textContent = this.data.detail;
    listenToPointers(canvas, this);
    listenToKeys(canvas, this);
    listenToWheel(frame, this);
    listenToDivider(this.find(".viewer-divider"), frame, this);
    this.root.addEventListener("change", () => this.redraw());
    for (const button of this.root.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => {
        this.camera.zoomBy(Number(button.dataset.zoom));
        this.redraw();
      });
    }
    for (const link of document.querySelectorAll("a[data-place]")) {
      link.addEventListener("click", (event) => {
        event.preventDefault();
        this.showPlace(link.dataset);
      });
    }
    const fit = () => {
      const { width, height } = frame.getBoundingClientRect();
      if (!width) return; // it is hidden for printing
      this.camera.resize(width, height);
      // A tab in the background gets no frames, and the still picture has gone already.
      this.awaited = [];
      this.draw();
      this.redraw();
    };
    new ResizeObserver(fit).observe(frame);
    fit();
  }

  /** List what each half of the swipe can show: each has a name, and a way to draw it. */
  offerSides() {
    this.sides = this.maps.map((map) => ({ name: map.name, draw: () => this.drawMap(map) }));
    if (this.pictures.length) {
      this.sides.push({ name: "Image", draw: () => this.painter.pictures(this.pictures) });
    }
    if (this.confidence) {
      const draw = () => this.drawRaster(this.confidence, CONFIDENCE_PALETTE);
      this.sides.push({ name: "Confidence", draw, hasRamp: true });
    }
    for (const [side, first] of [
      ["left", 1],
      ["right", 0],
    ]) {
      const select = this.find(`[name=${side}]`);
      select.append(...this.sides.map(({ name }) => new Option(name)));
      select.selectedIndex = Math.min(first, this.sides.length - 1);
    }
    this.root.classList.toggle("swipes", this.sides.length > 1);
    this.setSplit(this.sides.length > 1 ? 0.3 : 0);
  }

  offerClasses() {
    const names = new Set(this.maps.flatMap(({ classes }) => classes.map(({ name }) => name)));
    this.find("[name=only]").append(...[...names].map((name) => new Option(name, name)));
  }

  setSplit(share) {
    this.split = Math.min(Math.max(share, 0), 1);
    this.root.style.setProperty("--split", `${100 * this.split}%`);
    this.find(".viewer-divider").setAttribute("aria-valuenow", Math.round(100 * this.split));
    this.redraw();
  }

  loadShapes() {
    this.shapesLoading ??= Promise.all(this.data.outlines.map(unpackShapes)).then((files) => {
      this.shapes = files.flat();
      return this.shapes;
    });
    return this.shapesLoading;
  }

  /** Draw with the next frame. The viewer is busy until all that it shows is unpacked. */
  redraw() {
    this.root.setAttribute("aria-busy", "true");
    if (this.isQueued) return;
    this.isQueued = true;
    requestAnimationFrame(() => {
      this.isQueued = false;
      this.awaited = [];
      this.draw();
      if (this.awaited.length) Promise.all(this.awaited).then(() => this.redraw());
      else this.root.setAttribute("aria-busy", "false");
    });
  }

  draw() {
    const { painter, data, split } = this;
    const [left, right] = ["left", "right"].map(
      (side) => this.sides[this.find(`[name=${side}]`).selectedIndex],
    );
    painter.begin();
    painter.between(0, split, left.draw);
    painter.between(split, 1, right.draw);
    if (this.shows("outliers")) {
      this.drawRaster(this.outliers, OUTLIER_PALETTE);
      painter.places(data.places);
    }
    if (this.shows("training")) {
      if (this.shapes) painter.shapes(this.shapes, this.maps[0].classes);
      else this.awaited.push(this.loadShapes());
    }
    if (this.shows("errors")) painter.errors(data.errors);
    if (this.spot) painter.spot(this.spot.column, this.spot.row);
    painter.ticks();

    this.find(".viewer-label.left span").textContent = left.name;
    this.find(".viewer-label.right span").textContent = right.name;
    this.find(".viewer-ramp").hidden = !left.hasRamp && !right.hasRamp;
    this.root.classList.toggle("zoomed", this.camera.zoom > 1);
    this.updateScaleBar();
  }

  drawRaster(raster, palette) {
    const more = this.painter.raster(raster, palette);
    if (more) this.awaited.push(more);
  }

  /** A class that is shown alone lies over a pale copy of the image. */
  drawMap({ classes, raster }) {
    const only = this.find("[name=only]").value;
    const isAlone = classes.some(({ name }) => name === only);
    const palette = new Uint32Array(classes.length + 1); // the last is for no data
    classes.forEach(({ name, colour }, position) => {
      if (!isAlone || name === only) palette[position] = pixelOf(colour);
    });
    if (isAlone) {
      this.painter.context.globalAlpha = 0.3;
      this.painter.pictures(this.pictures);
      this.painter.context.globalAlpha = 1;
    }
    this.drawRaster(raster, palette);
  }

  /** The bar holds for the middle of the view, along x. */
  updateScaleBar() {
    const { camera, globe, data } = this;
    const toPixel = camera.toScreen.inverse();
    const ends = [0, 1].map((x) => toPixel.apply(camera.width / 2 + x, camera.height / 2));
    const perPixel = globe ? globe.metres(...ends) : 1 / camera.scale;
    const bar = this.find(".viewer-frame .viewer-scale");
    bar.hidden = !perPixel;
    if (!perPixel) return;
    const length = roundLength(LONGEST_BAR * perPixel);
    const inKilometres = globe && length >= 1000;
    const amount = (inKilometres ? length / 1000 : length).toLocaleString("en", {
      maximumSignificantDigits: 1,
    });
    bar.style.width = `${length / perPixel}px`;
    bar.textContent = `${amount} ${inKilometres ? "km" : data.unit}`;
  }

  readScreen(x, y) {
    return this.read(...this.camera.toScreen.inverse().apply(x, y));
  }

  async read(column, row) {
    const [height, width] = this.data.shape;
    const list = this.find(".viewer-spot");
    const reading = ++this.readings;
    list.setAttribute("aria-busy", "true");
    let found = { pixel: null, rows: [{ term: "Spot", text: "outside the map" }] };
    if (column >= 0 && row >= 0 && column < width && row < height) {
      found = await describeSpot(this, column, row);
    }
    if (reading !== this.readings) return; // a later one overtook it
    this.spot = found.pixel;
    showRows(list, found.rows);
    list.setAttribute("aria-busy", "false");
    this.redraw();
  }

  /** Follow a link with `data-place="x,y"`, and perhaps `data-bounds` and `data-layer`. */
  showPlace({ place, bounds, layer }) {
    const [x, y] = place.split(",").map(Number);
    const checkbox = layer && this.find(`[name=${layer}]`);
    if (checkbox) checkbox.checked = true;
    this.camera.show(x, y, bounds?.split(",").map(Number));
    this.read(...this.camera.toMap.inverse().apply(x, y));
    this.redraw();
    this.root.scrollIntoView();
    this.find("canvas").focus({ preventScroll: true });
  }
}

async function loadPicture(picture) {
  const image = new Image();
  image.src = picture.url;
  await image.decode();
  return { ...picture, image };
}

// An old browser keeps the still picture.
if ("DecompressionStream" in window) {
  const data = JSON.parse(document.getElementById("viewer-data").textContent);
  const pictures = await Promise.all(data.pictures.map(loadPicture));
  await new Viewer(document.querySelector(".viewer"), data, pictures).start();
}

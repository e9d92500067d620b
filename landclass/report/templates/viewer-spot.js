// What the page says about a spot. Users' text only ever goes into text nodes.

import { shapeHolds } from "./viewer-data.js";

const REACH = 8; // screen pixels within which a point counts as hit
const MOST_SHAPES = 3;

/** Describe a place in the map's pixel coordinates, as rows of { term, text, colour }. */
export async function describeSpot(viewer, column, row) {
  const pixel = await viewer.maps[0].raster.read(column, row);
  const rows = [
    ...(await classRows(viewer, pixel)),
    ...(await confidenceRows(viewer, pixel)),
    ...coordinateRows(viewer, pixel),
    ...(await layerRows(viewer, column, row)),
  ];
  return { pixel, rows };
}

/** Put rows into a description list. */
export function showRows(list, rows) {
  const nodes = rows.flatMap(({ term, text, colour }) => {
    const [name, value] = [document.createElement("dt"), document.createElement("dd")];
    name.textContent = term;
    value.textContent = text;
    if (colour) {
      const swatch = document.createElement("i");
      swatch.className = "swatch";
      swatch.style.background = colour;
      value.prepend(swatch);
    }
    return [name, value];
  });
  list.replaceChildren(...nodes);
}

function classRows({ maps }, { column, row }) {
  const describe = async ({ name, classes, raster }) => {
    const term = maps.length > 1 ? name : "Class";
    const item = classes[(await raster.read(column + 0.5, row + 0.5)).value];
    if (!item) return { term, text: "no data" };
    return { term, text: `${item.name} (code ${item.code})`, colour: item.colour };
  };
  return Promise.all(maps.map(describe));
}

async function confidenceRows({ confidence, data }, { column, row }) {
  const term = "Confidence";
  if (!confidence) return data.noConfidence ? [{ term, text: data.noConfidence }] : [];
  const found = await confidence.read(column + 0.5, row + 0.5);
  if (found.value > 100) return [];
  const isOwn = data.confidence.exact && found.column === column && found.row === row;
  const share = (found.value / 100).toFixed(2);
  return [{ term, text: isOwn ? share : `${share}, at a pixel nearby` }];
}

function coordinateRows({ camera, globe, data }, { column, row }) {
  const centre = [column + 0.5, row + 0.5];
  const rows = [];
  if (data.system) {
    const place = camera.toMap.apply(...centre).map((value) => value.toFixed(data.decimals));
    rows.push({ term: "Coordinates", text: `${place.join(", ")} (${data.system})` });
  }
  const degrees = globe?.degrees(...centre);
  if (degrees) {
    rows.push({ term: "Lon, lat", text: degrees.map((value) => value.toFixed(6)).join(", ") });
  }
  rows.push({ term: "Pixel", text: `column ${column}, row ${row}` });
  return rows;
}

async function layerRows(viewer, column, row) {
  const { camera, data, maps, outliers } = viewer;
  const reach = REACH / camera.magnification;
  const rows = [];
  if (viewer.shows("training")) {
    const hits = (await viewer.loadShapes()).filter((item) => shapeHolds(item, column, row, reach));
    for (const { id, file, position } of hits.slice(0, MOST_SHAPES)) {
      const { name, colour } = maps[0].classes[position];
      rows.push({ term: "Training", text: `${name}: ${nameRow(id, file.numbering)}`, colour });
    }
  }
  if (viewer.shows("errors")) {
    const distance = (error) => Math.hypot(error.column - column, error.row - row);
    const near = data.errors.filter((error) => distance(error) <= Math.max(reach, 1));
    const [nearest] = near.sort((one, other) => distance(one) - distance(other));
    if (nearest) rows.push({ term: data.errorKind, text: nearest.text });
  }
  if (viewer.shows("outliers") && (await outliers.read(column, row)).value === 1) {
    rows.push({ term: "Unrepresented", text: "No class resembles this ground." });
  }
  return rows;
}

function nameRow(id, { noun, file, caution }) {
  // Of several files read as one, an id is its file's name and its id there.
  const [, ownFile, ownId] = file ? [id, file, id] : id.match(/^(.*\.\w+) (.+)$/);
  const name = `${noun} ${ownId} in ${ownFile}`;
  return caution ? `${name} (${caution})` : name;
}

// Mouse, touch and keyboard. None of them keeps the page from scrolling.

const TAP_SLOP = 6; // screen pixels that a pointer may move during a tap
const KEY_STRIDE = 48; // screen pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_ZOOMS = { "+": 2, "=": 2, "-": 0.5, _: 0.5 };

function pointIn(element, event) {
  const box = element.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

/** Give the middle of one or two pointers, and how far apart they are. */
function grip(pointers) {
  const [first, second = first] = pointers.values();
  return {
    x: (first[0] + second[0]) / 2,
    y: (first[1] + second[1]) / 2,
    spread: Math.hypot(first[0] - second[0], first[1] - second[1]),
  };
}

/** Drag to pan, pinch to zoom, and tap to read a spot. */
export function listenToPointers(canvas, viewer) {
  const { camera } = viewer;
  const pointers = new Map();
  let tap = null;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pointIn(canvas, event));
    tap = pointers.size === 1 ? pointIn(canvas, event) : null;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [x, y] = pointIn(canvas, event);
    if (tap && Math.hypot(x - tap[0], y - tap[1]) <= TAP_SLOP) return;
    tap = null;
    const before = grip(pointers);
    pointers.set(event.pointerId, [x, y]);
    const after = grip(pointers);
    if (camera.zoom > 1) camera.pan(after.x - before.x, after.y - before.y);
    if (before.spread > 0) camera.zoomBy(after.spread / before.spread, after.x, after.y);
    viewer.redraw();
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && tap) viewer.readScreen(...tap);
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("dblclick", (event) => {
    camera.zoomBy(event.shiftKey ? 0.5 : 2, ...pointIn(canvas, event));
    viewer.redraw();
  });

  // One finger may scroll the page, but two belong to the map.
  const claimPinch = (event) => {
    if (event.touches.length > 1 && event.cancelable) event.preventDefault();
  };
  canvas.addEventListener("touchmove", claimPinch, { passive: false });
}

/** The wheel scrolls the page. With Ctrl, which a touchpad's pinch also sends, it zooms. */
export function listenToWheel(frame, viewer) {
  const zoom = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const doublings = Math.min(Math.max((-event.deltaY * pixels) / 70, -1), 1);
    viewer.camera.zoomBy(2 ** doublings, ...pointIn(frame, event));
    viewer.redraw();
  };
  frame.addEventListener("wheel", zoom, { passive: false });
}

/** The arrows move the map under its centre, whose spot is read. */
export function listenToKeys(canvas, viewer) {
  const { camera } = viewer;
  canvas.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) {
      const stride = event.shiftKey ? camera.magnification * viewer.step : KEY_STRIDE;
      camera.pan(-stride * ARROWS[key][0], -stride * ARROWS[key][1]);
    } else if (key in KEY_ZOOMS) {
      camera.zoomBy(KEY_ZOOMS[key]);
    } else if (key === "0") {
      camera.reset();
    } else if (key !== "Enter") {
      return;
    }
    event.preventDefault();
    if (key in ARROWS || key === "Enter") viewer.readScreen(camera.width / 2, camera.height / 2);
    viewer.redraw();
  });
}

/** The divider of the swipe is dragged, or moved by the keys of a slider. */
export function listenToDivider(divider, frame, viewer) {
  divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
  divider.addEventListener("pointermove", (event) => {
    if (!divider.hasPointerCapture(event.pointerId)) return;
    viewer.setSplit(pointIn(frame, event)[0] / frame.clientWidth);
  });
  divider.addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: -0.05, ArrowRight: 0.05, Home: -1, End: 1 };
    if (!(event.key in moves)) return;
    event.preventDefault();
    viewer.setSplit(viewer.split + moves[event.key]);
  });
}

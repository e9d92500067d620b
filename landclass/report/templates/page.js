// What every page can do besides being read: copy its tables, and save its charts.
// Without this script, a page only lacks the buttons.

(() => {
  "use strict";

  const FIGURE = /^[+-]?\d[\d,]*(\.\d+)?(e[+-]?\d+)?%?$/;
  const FORMULA = /^\s*[=+\-@]/;
  const CHARTS = 'img[src^="data:image/svg"], figure > svg[role="img"]';
  const MESSAGE_TIME = 2000; // milliseconds
  const LONGEST_FILE_NAME = 80;

  /** Put a button under a table or a chart. The two share a frame, and so one place in a grid. */
  function addButton(subject, label, description, action) {
    const button = document.createElement("button");
    button.type = "button";
    button.textContent = label;
    button.title = description;
    button.setAttribute("aria-live", "polite");
    button.addEventListener("click", () => action(button));
    const bar = document.createElement("div");
    bar.className = "tools";
    bar.append(button);
    const frame = document.createElement("div");
    frame.className = "equipped";
    subject.replaceWith(frame);
    frame.append(subject, bar);
  }

  // Copying

  /** Keep a spreadsheet from running text as a formula, as the CSV files do. */
  function harmless(text) {
    return FORMULA.test(text) ? `'${text}` : text;
  }

  /** Read a cell as a spreadsheet should get it. */
  function readCell(cell) {
    // A column that shows only a code has its name in `data-name`.
    const text = (cell.dataset.name ?? cell.textContent).replace(/\s+/g, " ").trim();
    const isHeading = cell.tagName === "TH";
    const isFigure = !isHeading && !cell.matches(".text") && FIGURE.test(text);
    // Much of the world would take the comma between thousands for a decimal sign.
    return { text: isFigure ? text.replaceAll(",", "") : harmless(text), isHeading, isFigure };
  }

  /** Read the rows that have a chosen cell. Other cells are blank, so that columns line up. */
  function readTable(table, isChosen) {
    const blank = { text: "", isHeading: false, isFigure: false };
    const rows = [...table.rows].map((row) => [...row.cells]).filter((row) => row.some(isChosen));
    if (rows.length === 1) {
      return [rows[0].filter(isChosen).map(readCell)];
    }
    return rows.map((row) => row.map((cell) => (isChosen(cell) ? readCell(cell) : blank)));
  }

  function asText(rows) {
    // A spreadsheet takes a leading quotation mark for the start of a quoted cell.
    const quoted = ({ text }) => (text.startsWith('"') ? `"${text.replaceAll('"', '""')}"` : text);
    return rows.map((row) => row.map(quoted).join("\t")).join("\n");
  }

  function asHtml(rows) {
    const table = document.createElement("table");
    for (const row of rows) {
      const line = table.insertRow();
      for (const { text, isHeading, isFigure } of row) {
        const cell = line.appendChild(document.createElement(isHeading ? "th" : "td"));
        cell.textContent = text;
        if (!isFigure) {
          // Excel's and LibreOffice's marks for text, or a class "1-2" would become a date.
          cell.setAttribute("style", "mso-number-format:'\\@'");
          cell.setAttribute("sdnum", "1033;0;@");
        }
      }
    }
    return `<meta charset="utf-8">${table.outerHTML}`;
  }

  function putOnClipboard(event, rows) {
    event.clipboardData.setData("text/plain", asText(rows));
    event.clipboardData.setData("text/html", asHtml(rows));
    event.preventDefault();
  }

  function copyTable(table, button) {
    // Unlike `navigator.clipboard`, this works in a page that came over plain HTTP too.
    const copy = (event) => {
      putOnClipboard(event, readTable(table, () => true));
      event.stopImmediatePropagation();
    };
    window.addEventListener("copy", copy, true);
    const copied = document.execCommand("copy");
    window.removeEventListener("copy", copy, true);
    button.textContent = copied ? "Copied" : "Select the table to copy it";
    setTimeout(() => {
      button.textContent = "Copy";
    }, MESSAGE_TIME);
  }

  /** Treat a selection of cells as the button would. */
  function copySelection(event) {
    const selection = document.getSelection();
    // Firefox gives a range for each cell.
    const ranges = Array.from({ length: selection.rangeCount }, (_, at) => selection.getRangeAt(at));
    const isChosen = (node) => ranges.some((range) => range.intersectsNode(node));
    const touched = tables.filter(isChosen);
    const cells = touched.flatMap((table) => [...table.querySelectorAll("th, td")]).filter(isChosen);
    if (cells.length < 2) {
      return;
    }
    if (touched.length === 1 && ranges.every((range) => holdsOnly(range, touched[0]))) {
      putOnClipboard(event, readTable(touched[0], isChosen));
    } else if (cells.some((cell) => cell.matches("th, .text") && FORMULA.test(cell.textContent))) {
      // Prose is selected too. The browser's own copy would hand a formula to a spreadsheet.
      const guarded = (text) => (FIGURE.test(text) ? text : harmless(text));
      event.clipboardData.setData("text/plain", selection.toString().replace(/[^\t\n]+/g, guarded));
      event.preventDefault();
    }
  }

  /** Tell whether a range holds no text from outside a table and its own frame. */
  function holdsOnly(range, table) {
    const frame = table.closest(".sheet") ?? table.closest(".equipped");
    const before = range.cloneRange();
    before.setEndBefore(frame);
    const after = range.cloneRange();
    after.setStartAfter(frame);
    return !`${before}${after}`.trim();
  }

  // Saving charts

  /** Make an SVG file of a drawing in the page, with the styles that the page gave it. */
  function standalone(drawing) {
    const copy = drawing.cloneNode(true);
    const { color, fontFamily } = getComputedStyle(drawing);
    const { width, height } = drawing.viewBox.baseVal;
    copy.setAttribute("width", width);
    copy.setAttribute("height", height);
    copy.setAttribute("color", color);
    copy.setAttribute("font-family", fontFamily);
    const text = new XMLSerializer().serializeToString(copy);
    return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(text)}`;
  }

  function saveChart(chart, title) {
    const link = document.createElement("a");
    const name = title.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, LONGEST_FILE_NAME);
    link.download = `${name.toLowerCase()}.svg`;
    link.href = chart.tagName === "IMG" ? chart.src : standalone(chart);
    link.click();
  }

  const tables = [...document.querySelectorAll("main table")].filter(
    (table) => !table.closest(".printed"),
  );
  for (const table of tables) {
    const subject = table.closest(".scroll") ?? table;
    addButton(subject, "Copy", "Copy the whole table", (button) => copyTable(table, button));
  }
  document.addEventListener("copy", copySelection);

  // Many browsers hide their scroll bars, so a hint has to say that a table goes on.
  const overflow = new ResizeObserver((changes) => {
    for (const { target } of changes) {
      target.classList.toggle("overflowing", target.scrollWidth > target.clientWidth + 1);
    }
  });
  for (const box of document.querySelectorAll(".scroll")) {
    overflow.observe(box);
  }

  for (const chart of document.querySelectorAll(CHARTS)) {
    const title = chart.getAttribute("alt") ?? chart.getAttribute("aria-label");
    addButton(chart, "Save as SVG", title, () => saveChart(chart, title));
  }

  // What is folded away on screen could not be unfolded on paper.
  window.addEventListener("beforeprint", () => {
    const folded = [...document.querySelectorAll("details:not([open])")];
    const setOpen = (open) => {
      for (const details of folded) {
        details.open = open;
      }
    };
    setOpen(true);
    window.addEventListener("afterprint", () => setOpen(false), { once: true });
  });
})();

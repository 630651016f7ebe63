// Fits tables and equations to the page, and mends two things in the theme's menus and search.

/** The cells of `rows` by row and column. One that spans several places is in each of them. */
function gridOf(rows) {
  const grid = Array.from(rows, () => []);
  Array.from(rows).forEach((row, y) => {
    let x = 0;
    for (const cell of row.cells) {
      while (grid[y][x]) x++;
      for (const line of grid.slice(y, y + cell.rowSpan)) {
        for (let across = 0; across < cell.colSpan; across++) line[x + across] = cell;
      }
    }
  });
  return grid;
}

/** Readies `table` to be shown as cards: each row gets all of its cells, and each cell its column's heading and width. */
function labelCells(table) {
  const head = gridOf(table.tHead?.rows ?? []);
  const body = table.tBodies[0].rows;
  const grid = gridOf(body);
  grid.forEach((line, y) => {
    const cells = line.map((cell, x) => {
      const copy = cell.parentElement === body[y] ? cell : cell.cloneNode(true);
      const headings = head.map((row) => row[x]?.textContent.trim()).filter(Boolean);
      copy.rowSpan = 1;
      // Above a row's label, pandas first names the levels of the columns.
      copy.dataset.heading = (cell.tagName === "TH" ? headings.slice(-1) : headings).join(" · ");
      copy.style.setProperty("--length", Math.max(...grid.map((row) => row[x].textContent.trim().length)));
      return copy;
    });
    body[y].replaceChildren(...cells);
  });
}

function fitTable(table) {
  const isTooWide = () => table.scrollWidth > table.parentElement.clientWidth;
  table.classList.remove("tight", "stacked");
  if (isTooWide()) table.classList.add("tight");
  if (isTooWide()) {
    labelCells(table);
    table.classList.replace("tight", "stacked");
  }
}

function fitEquation(block) {
  block.style.fontSize = "";
  const room = block.parentElement.clientWidth;
  const width = block.querySelector("mjx-math").offsetWidth;
  if (width > room) block.style.fontSize = `${Math.floor((98 * room) / width)}%`;
}

/** Calls `fit` on each element that matches `selector`, now and whenever the page's width changes. */
function keepFitted(selector, fit) {
  const page = document.querySelector(".bd-article-container");
  let width;
  new ResizeObserver(() => {
    if (width !== page.clientWidth) page.querySelectorAll(selector).forEach(fit);
    width = page.clientWidth;
  }).observe(page);
}

/** Sphinx would take a result's text from the whole page, with its buttons, contents and collapsed code. */
function quoteOnlyTheArticle() {
  const htmlToText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const article = new DOMParser().parseFromString(html, "text/html").querySelector("article");
    article.querySelectorAll("h1, summary, .no-search, .math, .thermolib-slider").forEach((part) => part.remove());
    return htmlToText(`<div role="main">${article.innerHTML}</div>`, anchor).replace(/\s+/g, " ");
  };
}

document.addEventListener("DOMContentLoaded", () => {
  quoteOnlyTheArticle();
  keepFitted("article table", fitTable);
  // On a phone the contents would go on covering the section that was chosen from them.
  const contents = document.querySelector("#pst-secondary-sidebar-modal");
  contents?.addEventListener("click", (event) => event.target.closest("a") && contents.close());
});

window.addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  keepFitted("div.math", fitEquation);
});

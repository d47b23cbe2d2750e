// The page is whole without this. It adds sorting and filtering, and keeps links safe in a frame.

for (const box of document.querySelectorAll(".ranking")) {
  const body = box.querySelector("tbody"), rows = [...body.rows];
  const filter = box.querySelector("input"), count = box.querySelector("output");
  const headings = [...box.querySelectorAll("th")];
  filter.parentElement.hidden = false;
  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = `${row.cells[0].textContent} ${row.cells[1].textContent}`.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  });
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const first = column < 2 ? "ascending" : "descending"; // scores start with the highest
      const other = column < 2 ? "descending" : "ascending";
      const order = heading.ariaSort === first ? other : first;
      for (const each of headings) each.ariaSort = each === heading ? order : null;
      const sign = order === "ascending" ? 1 : -1;
      const text = (row) => row.cells[column].textContent;
      const number = (row) => parseFloat(text(row).replaceAll(",", ""));
      const compare = (a, b) =>
        column !== 1 && !(isNaN(number(a)) && isNaN(number(b)))
          ? isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b))
          : sign * text(a).localeCompare(text(b), "en", { numeric: true });
      for (const row of [...rows].sort(compare)) body.append(row);
    });
  });
}

// MLflow shows the page in a frame without its folder, where following any link would blank it.
if (window.top !== window) {
  for (const link of [...document.links]) {
    const target = link.getAttribute("href");
    link.removeAttribute("href");
    if (target.startsWith("#")) {
      link.addEventListener("click", () => document.querySelector(target).scrollIntoView());
    } else if (link.closest(".files")) {
      link.hidden = true;
    }
  }
}

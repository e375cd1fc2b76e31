for (const box of document.querySelectorAll("input[type=search]")) {
  box.hidden = false;
  box.addEventListener("input", () => {
    const wanted = box.value.toLowerCase();
    for (const row of document.querySelectorAll(".column")) {
      row.hidden = !row.querySelector(".name").textContent.toLowerCase().includes(wanted);
    }
  });
}

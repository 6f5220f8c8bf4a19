const NUMBERED_LESIONS = 12;
const mip = document.getElementById("mip");
const slider = document.getElementById("angle");
const play = document.getElementById("play");
const lesionCount = document.querySelectorAll("#lesion-table tbody tr").length;
const rows = [...document.querySelectorAll("#lesion-table tbody tr, #candidate-table tbody tr")];
const markers = figures.offsets.map((_, index) =>
  mip.appendChild(Object.assign(document.createElement("span"), { className: "marker", textContent: index < lesionCount ? index + 1 : "?" })));
let chosen = -1;
let timer = null;

function draw() {
  const degrees = Number(slider.value);
  const radians = degrees * Math.PI / 180;
  // Half a turn is stored; the other half is its mirror image.
  document.getElementById("layers").style.transform = degrees >= 180 ? "scaleX(-1)" : "";
  for (const image of mip.querySelectorAll("img")) {
    const box = document.querySelector(`.legend input[name=${image.dataset.layer}]`);
    image.hidden = box !== null && !box.checked;
    image.src = figures.frames[image.dataset.layer][degrees % 180 / figures.step];
  }
  figures.offsets.forEach(([up, back, left], index) => {
    const marker = markers[index];
    marker.style.left = `${50 + 100 * (left * Math.cos(radians) + back * Math.sin(radians)) / figures.width}%`;
    marker.style.top = `${50 - 100 * up / figures.height}%`;
    marker.hidden = index !== chosen && (index >= Math.min(NUMBERED_LESIONS, lesionCount) || mip.querySelector("[data-layer=lesions]").hidden);
    marker.classList.toggle("chosen", index === chosen);
    rows[index].classList.toggle("chosen", index === chosen);
  });
  const sides = ["RL", "AP", "LR", "PA"][Math.round(degrees / 90) % 4];
  document.getElementById("side-left").textContent = sides[0];
  document.getElementById("side-right").textContent = sides[1];
  document.getElementById("degrees").value = `${degrees}°`;
}

function turn(steps) {
  slider.value = ((Number(slider.value) + steps * figures.step) % 360 + 360) % 360;
  draw();
}

play.addEventListener("click", () => {
  timer = timer ? clearInterval(timer) : setInterval(turn, 70, 1);
  play.textContent = timer ? "Pause" : "Rotate";
});
mip.addEventListener("pointermove", event => event.buttons && turn(-Math.round(event.movementX / 2)));
mip.addEventListener("keydown", event => turn({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0));
document.querySelectorAll("input").forEach(input => input.addEventListener("input", draw));
rows.forEach((row, index) => {
  row.addEventListener("click", () => {
    chosen = index === chosen ? -1 : index;
    draw();
    mip.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
  row.addEventListener("keydown", event => event.key === "Enter" && row.click());
});
draw();

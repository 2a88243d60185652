// Sends a picture, or the webcam's frames, to the server and draws the boxes that come back.

const LONGEST_SIDE = 4096; // phones allow no larger canvas
const element = (id) => document.getElementById(id);
const slider = element("threshold");

let people = []; // all from the slider's lowest value, so that moving it needs no request
let job = new AbortController(); // the picture or webcam in hand; the next one ends it
let waitingForKey = null; // what to do again once a key is given

/** Ends the job in hand, and runs `work` with a signal that tells it when to stop. */
async function start(work) {
  job.abort();
  const own = (job = new AbortController());
  waitingForKey = null;
  element("problem").textContent = "";
  try {
    await work(own.signal);
  } catch (error) {
    if (own.signal.aborted) return;
    own.abort();
    element("problem").textContent = error.message;
    if (error.status === 401) {
      waitingForKey = work;
      element("key-form").hidden = false;
      element("key").focus();
    }
  }
}

/** The server is sent the very pixels that are shown, so the boxes fit whatever the file's format. */
function snapshot(source, width, height) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(source, 0, 0, canvas.width, canvas.height);
  return canvas;
}

async function ask(body, signal) {
  const key = element("key").value.trim().replace(/[^ -~]/g, "?"); // a header holds only ASCII
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const request = fetch(`detect?threshold=${slider.min}`, { method: "POST", body, headers, signal });
  const response = await request.catch(() => {
    throw new Error("The server does not answer. Is detector serve still running?");
  });
  if (response.status === 401) {
    const message = key ? "That is not this server's API key." : "Enter this server's API key.";
    throw Object.assign(new Error(message), { status: 401 });
  }
  const reply = await response.json();
  if (!reply.success) throw new Error(`${reply.error}: ${reply.detail}.`);
  return reply;
}

async function search(canvas, name, signal) {
  const body = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
  const sent = performance.now();
  const reply = await ask(body, signal);
  const roundTrip = performance.now() - sent;
  signal.throwIfAborted();

  const { width, height } = canvas;
  Object.assign(element("picture"), { width, height }).getContext("2d").drawImage(canvas, 0, 0);
  element("view").style.setProperty("--aspect", width / height);
  element("view").hidden = false;
  element("hint").hidden = true;
  element("source").textContent = `${name}, searched at ${width} × ${height} px; round trip ${Math.round(roundTrip)} ms`;
  element("timing").textContent = `in ${(1000 * reply.duration).toFixed(1)} ms`;
  people = reply.people;
  draw();
}

function draw() {
  element("threshold-value").value = slider.valueAsNumber.toFixed(2);
  if (element("view").hidden) return;
  const shown = people.filter((person) => person.confidence >= slider.valueAsNumber);
  element("boxes").replaceChildren(...shown.toReversed().map(boxOf)); // the surest on top
  element("count").textContent = ["Nobody", "1 person"][shown.length] ?? `${shown.length} people`;
}

function boxOf({ x1, y1, x2, y2, confidence }) {
  const { width, height } = element("picture");
  const box = document.createElement("div");
  box.className = y1 < 0.05 * height ? "box at-top" : "box";
  Object.assign(box.style, {
    left: `${(100 * x1) / width}%`,
    top: `${(100 * y1) / height}%`,
    width: `${(100 * (x2 - x1)) / width}%`,
    height: `${(100 * (y2 - y1)) / height}%`,
  });
  box.appendChild(document.createElement("span")).textContent = confidence.toFixed(2);
  return box;
}

function searchFile(file) {
  start(async (signal) => {
    if (!file) throw new Error("That was a link or text. Save the picture and drop the file, or copy the picture itself.");
    const bitmap = await createImageBitmap(file).catch(() => {
      throw new Error(`${file.name} is no picture that this browser can read. Save it as JPEG or PNG.`);
    });
    const canvas = snapshot(bitmap, bitmap.width, bitmap.height);
    bitmap.close();
    await search(canvas, file.name, signal);
  });
}

function showWebcamAs(isOn) {
  element("webcam").classList.toggle("on", isOn);
  element("webcam").textContent = isOn ? "Stop the webcam" : "Use the webcam";
  element("result").ariaLive = isOn ? "off" : "polite"; // or a screen reader would read out every frame
}

async function watchWebcam(signal) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the webcam only on localhost or over HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia({ video: true }).catch((error) => {
    throw new Error(`The webcam could not be opened: ${error.message}.`);
  });
  const [track] = stream.getTracks();
  if (signal.aborted) return track.stop();
  showWebcamAs(true);
  signal.addEventListener("abort", () => {
    track.stop();
    showWebcamAs(false);
  });
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  const lost = Promise.withResolvers();
  track.addEventListener("ended", () => lost.reject(new Error("The webcam was disconnected.")));
  const follow = async () => {
    while (true) {
      await search(snapshot(video, video.videoWidth, video.videoHeight), "Webcam", signal);
      await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
    }
  };
  await Promise.race([follow(), lost.promise]);
}

slider.addEventListener("input", draw);
element("choose").addEventListener("click", () => element("file").click());
element("file").addEventListener("change", ({ target }) => {
  if (target.files.length) searchFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
element("webcam").addEventListener("click", ({ target }) =>
  target.classList.contains("on") ? job.abort() : start(watchWebcam),
);
element("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (waitingForKey) start(waitingForKey);
});
addEventListener("paste", ({ target, clipboardData: { files } }) => {
  if (files.length || target !== element("key")) searchFile(files[0]);
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  searchFile(event.dataTransfer.files[0]);
});

const health = await (await fetch("health")).json();
element("key-form").hidden = !health.needs_key;
slider.value = health.threshold;
draw();

// The report page. The address says which of three things it shows:
//
//   /              the form, for a new report
//   /#KEY          one report in the outbox, until it has arrived
//   /#KEY/change   the form, for changing that report

import { storeOf } from "./database.js";
import { changesIn, claimDraft, dropDraft, readDraft, saveDraft, textFields } from "./drafts.js";
import { isTooLong, mark, similarIfUnknown } from "./fields.js";
import { reloadOnceReachable } from "./live.js";
import { addReport, changes, draftName, dropDrafts, hold, listReports, resume, TEXT_FIELDS, wanted } from "./outbox.js";
import { byId, say, showBanners, unsay } from "./page.js";
import { PhotoPicker } from "./photo-picker.js";
import { prepare } from "./shrink.js";
import { isOtherVisitor, saySignedOut, visitor } from "./visitor.js";

const REPEAT_MILLISECONDS = 5 * 60 * 1000;

const form = byId("report");
const photos = storeOf("photos", visitor?.tag);
const claiming = visitor && claimDraft(draftName("new")).then((name) => (ownDraft = name));
const picker = new PhotoPicker(async (photo) => (await claiming) && savePhotoDraft({ photo }));
const linkedPlace = new URLSearchParams(location.search).get("place") ?? ""; // From a QR code.
let changing; // The report that the form is changing, if any.
let ownDraft; // The name of this tab's draft of a new report, once it has one.

const currentDraft = () => (changing ? draftName(changing.key) : ownDraft);
const typed = () => Object.fromEntries(TEXT_FIELDS.map((name) => [name, form.elements[name].value]));
const savePhotoDraft = (draft) => photos.update(currentDraft(), () => draft).catch(console.warn);

function saveTextDraft() {
  if (ownDraft) saveDraft(currentDraft(), changing || Object.keys(changesIn(form)).length ? typed() : {});
}

async function findReport(key) {
  return (await listReports().catch(() => [])).find((report) => report.key === key);
}

/**
 * Fills the form from its draft, or else from the report that is being changed.
 * `keepTyped` is for a page that has just loaded, where the person may have been quicker than this.
 */
async function fillForm({ keepTyped }) {
  const version = changing && wanted(changing);
  const isLinkFollowed = keepTyped && performance.getEntriesByType("navigation")[0]?.type === "navigate";
  const linked = isLinkFollowed && linkedPlace && { place: linkedPlace };
  const values = { ...version, ...readDraft(currentDraft()), ...linked, ...(keepTyped && changesIn(form)) };
  for (const field of textFields(form)) {
    field.value = values[field.name] ?? field.dataset.initial ?? "";
    mark(field, isTooLong(field) || changing?.refusal?.fields.includes(field.name));
  }
  if (keepTyped) saveTextDraft();
  if (keepTyped && (await picker.read())) return;
  const refusal = changing?.refusal;
  const error = refusal?.fields.includes("photo") && (refusal.isTooLarge ? "tooLarge" : "unreadable");
  const photo = error ? { ...version.photo, error } : version?.photo;
  if (refusal) say("say-refused");
  picker.set(photos.get(currentDraft()).then((draft) => (draft ? draft.photo : photo), () => photo));
}

async function showView({ keepTyped = false } = {}) {
  const [key, mode] = location.hash.slice(1).split("/");
  if (!keepTyped) picker.set(); // A photo that is still being prepared belongs to the view that is left.
  if (changing) resume(changing.key);
  if (mode) hold(key);
  await claiming;
  changing = mode && (await findReport(key));
  const view = changing ? "change" : key ? "follow" : "new";
  byId("main").dataset.view = view;
  form.hidden = view === "follow";
  byId("changing").hidden = view !== "change";
  byId("report-another").hidden = view !== "follow";
  unsay("say-refused");
  await (view === "follow" ? followReport("/reports") : fillForm({ keepTyped }));
}

/** Moves on from a report's card once there is something else to see or to do. */
async function followReport(whenGone) {
  if (byId("main").dataset.view !== "follow") return;
  const { hash } = location;
  const report = await findReport(hash.slice(1).split("/")[0]);
  if (location.hash !== hash) return;
  const isAsSent = report?.state === "waiting" && report.arrivedId === wanted(report).id;
  if (!report) location.replace(whenGone);
  else if (report.state === "refused") location.replace(`#${report.key}/change`);
  else if (isAsSent || report.state === "stored") {
    byId("main").dataset.view = "leaving";
    location.replace(`/tasks/${report.taskId}`);
  }
}

/**
 * Somebody who saw no answer may type the same report again, with or without its photo. The same
 * text is another problem if it has another photo, or if the first report arrived a while ago.
 */
function isRepeat(content, report) {
  const hasJustArrived = ["waiting", "stored"].includes(report.state) && Date.now() - report.triedAt < REPEAT_MILLISECONDS;
  if (report.state !== "unsent" && !hasJustArrived) return false;
  const version = wanted(report);
  const hasOtherPhoto = content.photo && version.photo && content.photo.size !== version.photo.size;
  return !hasOtherPhoto && TEXT_FIELDS.every((name) => content[name].trim() === version[name].trim());
}

/** Asks once about a name that nobody has. With no quick answer, the report goes as it is. */
async function isOwnerSettled() {
  const { owner, unknown_owner: asked } = form.elements;
  const name = owner.value.trim();
  const similar = name !== asked.value && (await similarIfUnknown(name));
  if (!similar) return true;
  asked.value = name;
  say("say-unknown-owner");
  byId("alerts").querySelector("[data-name]").textContent = name;
  const guesses = byId("alerts").querySelector("[data-similar]");
  guesses.textContent = similar.join(", ");
  guesses.closest("p").hidden = !similar.length;
  return false;
}

async function send() {
  if (isOtherVisitor()) return saySignedOut();
  await claiming;
  if (!(await isOwnerSettled())) return;
  const photo = await picker.read();
  const content = { ...typed(), photo };
  const wrong = textFields(form).filter((field) => isTooLong(field) || (field.required && !field.value.trim()));
  for (const field of textFields(form)) mark(field, wrong.includes(field));
  if (wrong.length || photo?.error) return say("say-refused");
  let key;
  try {
    const repeated = changing ? undefined : (await listReports()).find((report) => isRepeat(content, report));
    const addsNothing = repeated && (!photo || wanted(repeated).photo);
    key = addsNothing ? repeated.key : await addReport(content, changing || repeated);
  } catch (error) {
    console.warn(error);
    return sendWithoutOutbox(photo?.limits ? await prepare(photo) : photo);
  }
  picker.set();
  await dropDrafts(currentDraft()).catch(console.warn);
  showBanners();
  form.hidden = true;
  // The new report's card follows the empty form in the history, so Back leads to that form.
  if (changing) location.replace(`#${key}`);
  else location.assign(`#${key}`);
  changing = undefined;
}

// The device has no room, or allows no storage. The browser then sends the form as it does
// without scripts. A changed report keeps its key, so that it still can't become two tasks.
function sendWithoutOutbox(photo) {
  if (photo?.error) return say("say-refused");
  if (!navigator.onLine) return say("say-offline");
  const files = new DataTransfer();
  if (photo) files.items.add(new File([photo.bytes], photo.name));
  byId("photo").files = files.files;
  if (changing) form.elements.token.value = changing.key;
  form.action = `/?visitor=${visitor.tag}`;
  dropDraft(currentDraft());
  form.submit();
}

if (visitor) {
  form.noValidate = true;
  form.elements.place.dataset.initial = linkedPlace;
  if (!form.elements.place.value) form.elements.place.value = linkedPlace;
  form.addEventListener("input", saveTextDraft);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.hasAttribute("aria-busy")) return;
    form.setAttribute("aria-busy", "true");
    await send().finally(() => form.removeAttribute("aria-busy"));
  });
  byId("changing").querySelector("a").addEventListener("click", async (event) => {
    event.preventDefault();
    picker.set();
    await dropDrafts(currentDraft());
    location.assign("/reports");
  });
  addEventListener("hashchange", () => showView());
  changes.addEventListener("change", () => followReport("#"));
  await showView({ keepTyped: true });
} else {
  form.hidden = true;
  say("say-nobody");
  reloadOnceReachable();
}

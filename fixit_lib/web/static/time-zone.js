// Until a dispatcher has chosen a time zone for the figures, the browser's is used.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const isKnown = [...document.getElementById("zones").options].some((option) => option.value === zone);
if (isKnown && zone !== "UTC") {
  const url = new URL(location.href);
  url.searchParams.set("zone", zone);
  location.replace(url);
}

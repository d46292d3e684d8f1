import { div, h } from "../dom.js";
import { capital, count, money, plural } from "../format.js";
import { address } from "../shell.js";
import { costNote } from "../usage.js";
import { button, card, empty, heading, link, notice, stats } from "../widgets.js";
import { get, mayChange } from "./api.js";
import { editEntry } from "./editor.js";
import { issueToken } from "./enrolment.js";
import { guessNotices } from "./guesses.js";
import { killedNotice } from "./killswitch.js";
import { limitTile } from "./limits.js";
import { propose } from "./preview.js";
import { recoveryNotice } from "./recovery.js";
import { daysBack, spendChart } from "./spend.js";
import { requestNotice } from "./topups.js";
import { shortageNotices } from "./writeoff.js";

export async function overview() {
  const [pending, fleet, hierarchy, spend, ...notices] = await Promise.all([
    get("approvals/count"), get("fleet"), get("limits"), get("spend", { by: "team", since: daysBack(30) }),
    recoveryNotice(), shortageNotices(), requestNotice(), guessNotices(),
  ]);
  const { counts } = fleet;
  if (!counts.all && !spend.total.requests) return setUp(hierarchy, await get("tokens"));
  const fullest = hierarchy.entries
    .flatMap((entry) => entry.limits.filter((limit) => limit.resets).map((limit) => ({ entry, limit, share: limit.used / (limit.max || 1) })))
    .sort((a, b) => b.share - a.share)
    .slice(0, 6);
  const today = spend.days.find((row) => row.name === daysBack(1));
  return [
    heading("Overview", fleetLine(fleet), mayChange && button("Enrol a device", () => issueToken(hierarchy))),
    killedNotice(hierarchy),
    notices,
    stats(
      ["Last 30 days", money(spend.total.cost_usd), costNote(spend.total, `${money(today?.cost_usd ?? 0)} today (UTC)`)],
      ["Devices online", count(counts.online), link(address("devices", { show: "silent" }), `${count(counts.silent)} silent`)],
      ["Waiting for approval", count(pending.waiting), link(address("approvals"), "Open the queue")],
      ["Devices bypassing", count(counts.bypassing), link(address("devices", { show: "bypassing" }), "See the findings")],
    ),
    card(
      "Spend by team",
      link(address("spend", { by: "team" }), "Details"),
      spend.total.requests ? spendChart(spend) : empty("No calls in the last 30 days", ["On an enrolled device, run a tool through Edge: ", h("code", {}, "edge exec -- claude")]),
    ),
    fullest.length > 0 &&
      card("Fullest shared limits", link(address("limits"), "All limits"), div("limits", fullest.map(({ entry, limit }) => limitTile(limit, `${capital(entry.tier)} ${entry.name}`)))),
  ];
}

/** @param {Fleet} fleet */
function fleetLine({ counts, policy_serial: serial }) {
  const enrolled = counts.all - counts.revoked;
  if (!counts.behind) return `${plural(enrolled, "device")}, on policy ${serial}.`;
  return [`${plural(enrolled, "device")}: ${count(enrolled - counts.behind)} on policy ${serial}, and `, link(address("devices", { show: "behind" }), `${count(counts.behind)} behind`), "."];
}

/**
 * @param {Hierarchy} hierarchy
 * @param {EnrolmentToken[]} tokens
 */
function setUp(hierarchy, tokens) {
  const { starter, serial } = hierarchy;
  const hasKey = hierarchy.entries.some((entry) => entry.tier === "key");
  const reached = !hasKey ? 0 : tokens.some((token) => token.state === "usable") ? 2 : 1;
  /** @type {[string, string, Child][]} */
  const steps = [
    ["Create a key", "A key carries the budgets and rate limits of the devices that use it. The starter policy has one, and blocks apps that you have not approved.", !hasKey && [
      starter && button("Use the starter policy", () => propose({ base: serial, source: starter }, "the starter policy"), { className: "primary" }),
      button("Create a key", () => editEntry(hierarchy, "key")),
    ]],
    ["Make an enrolment token", "It lets a device join with that key, and comes as a command to copy.", hasKey && button("Make a token", () => issueToken(hierarchy), { className: reached === 1 ? "primary" : "" })],
    ["Run the command on a device", reached === 2 ? "Waiting for the first device. This page changes when it has joined." : "The device needs the edge program, and a network path to this gateway.", null],
  ];
  return [
    heading("Set up your fleet", "Three steps lead to the first device."),
    !mayChange && notice("plain", "You are a viewer, so an admin must take these steps."),
    card("", null, h("ol", { className: "steps" }, steps.map(([title, about, controls], at) =>
      h("li", { className: at < reached ? "done" : "", ariaCurrent: at === reached ? "step" : null }, h("h2", {}, title), h("p", { className: "muted" }, about), div("controls", mayChange && controls)),
    ))),
  ];
}

import { div, h, span } from "../dom.js";
import { capital, count, fromNow, plural } from "../format.js";
import { address, here } from "../shell.js";
import { badge, button, card, empty, heading, link, prose, stacked, standingBadge, table, tabs, when } from "../widgets.js";
import { get, mayChange } from "./api.js";
import { decide, pinNames, scopeOf, withdraw } from "./decide.js";
import { endpointsCard } from "./endpoints.js";
import { searchBox } from "./forms.js";

/** One decision can cover a whole page. */
const pageSize = 100;
/** The gateway lists no more than the last of these. */
const installationLimits = [200, 1000, 10000];

/** @type {Record<string, (search: string | null, base: number, offset: number) => Promise<Child>>} */
const views = { waiting, decided, inventory };

/** @param {URLSearchParams} query */
export async function approvals(query) {
  // Read before the lists, so that a decision which they lack is newer than this, and the gateway protects it.
  const base = (await get("policy/history", { limit: 1 }))[0]?.serial ?? 0;
  const id = query.get("id");
  if (id) return item({ kind: query.get("kind") === "mcp" ? "mcp" : "app", id }, base, installationLimits.find((limit) => limit === Number(query.get("limit"))));
  const view = Object.keys(views).find((name) => name === query.get("view")) ?? "waiting";
  const lists = await Promise.all([
    view !== "inventory" && endpointsCard(query.get("search"), view === "decided"),
    views[view]?.(query.get("search"), base, Number(query.get("offset")) || 0),
  ]);
  return [
    heading("Approvals", "The AI apps, MCP servers and model endpoints that devices have found.", searchBox(query, "Search by name, path or person")),
    div("", tabs("Show", Object.keys(views).map((name) => [capital(name), here({ view: name, offset: null }), name === view]))),
    lists,
  ];
}

/** @param {Subject} subject */
const nameOf = (subject) => subject.title || subject.name || subject.id;

/** @type {Column<Subject>} */
const nameColumn = {
  title: "Name",
  cell: (subject) => stacked(
    [link(address("approvals", { kind: subject.kind, id: subject.id }), nameOf(subject)), " ", subject.kind === "mcp" && badge("plain", "MCP")],
    subject.id !== nameOf(subject) && subject.id,
  ),
};

/**
 * One page of a list: the last, if decisions have shortened the list to less than offset.
 * @template Row
 * @param {Row[]} found
 * @param {number} offset
 */
function pageOf(found, offset) {
  const from = Math.max(Math.floor(Math.min(offset, found.length - 1) / pageSize), 0) * pageSize;
  const rows = found.slice(from, from + pageSize);
  if (found.length <= pageSize) return { rows, title: plural(found.length, "item"), turns: null };
  return {
    rows, title: `${count(from + 1)} to ${count(from + rows.length)} of ${count(found.length)}`,
    turns: div(
      "controls",
      from > 0 && h("a", { className: "button", href: here({ offset: from - pageSize || null }) }, "Previous"),
      from + pageSize < found.length && h("a", { className: "button", href: here({ offset: from + pageSize }) }, "Next"),
    ),
  };
}

const noMatch = () => empty("Nothing matches", "Try a shorter part of the name.");

/**
 * An older agent reports no use of an MCP server that it lets pass, so this never says "never".
 * @param {{last_call?: string}} row
 */
const lastUsed = (row) => (row.last_call ? when(row.last_call) : span("muted", "not reported"));

/** @param {Pins} pins */
const pinsOf = (pins) =>
  pinNames.map(([name, label]) => pins[name] && div("", `${label} `, h("code", { title: pins[name] }, name === "sha256" ? pins[name].slice(0, 12) + "…" : pins[name])));

/** @param {Rule} rule */
const hasExpired = (rule) => !!rule.expires_at && Date.parse(rule.expires_at) <= Date.now();

/**
 * A table whose rows can be approved or denied several at a time.
 * @template {Subject} Row
 * @param {Row[]} found
 * @param {number} base
 * @param {number} offset
 * @param {Column<Row>[]} columns
 * @param {Child} whenEmpty
 */
function decidable(found, base, offset, columns, whenEmpty) {
  if (!found.length) return card("", null, whenEmpty);
  const { rows, title, turns } = pageOf(found, offset);
  const boxes = new Map(rows.map((row) => [row, h("input", { type: "checkbox", ariaLabel: `Select ${nameOf(row)}`, onchange: () => update() })]));
  const chosen = () => [...boxes].filter(([, box]) => box.checked).map(([row]) => row);
  const every = h("input", { type: "checkbox", ariaLabel: "Select all" });
  const tally = h("span", { className: "muted", role: "status" });
  const actions = verdictButtons(chosen, base);
  const update = () => {
    const { length } = chosen();
    tally.textContent = `${length} selected`;
    every.checked = length === boxes.size;
    every.indeterminate = length > 0 && !every.checked;
    for (const action of actions) action.disabled = !length;
  };
  every.onchange = () => {
    for (const box of boxes.values()) box.checked = every.checked;
    update();
  };
  update();
  return [card(title, mayChange && [tally, actions], table(rows, [mayChange && { title: every, kind: "tight", cell: (row) => boxes.get(row) }, nameColumn, ...columns], null)), turns];
}

/**
 * @param {() => Subject[]} chosen
 * @param {number} base
 */
const verdictButtons = (chosen, base) => [
  button("Approve", () => decide("approve", chosen(), base), { className: "primary" }),
  button("Deny", () => decide("deny", chosen(), base), { className: "danger" }),
];

/** @type {(typeof views)[string]} */
async function waiting(search, base, offset) {
  return decidable(await get("approvals", { search }), base, offset, [
    { title: "Who is waiting", kind: "wide", minor: true, cell: (row) => [requests(row), row.unmet?.map(unmet)] },
    { title: "Devices", kind: "number", cell: (row) => count(row.devices) },
    { title: "Now", kind: "tight", cell: (row) => badge(row.blocked ? "bad" : "warn", row.blocked ? "blocked" : "monitored") },
    { title: "Since", kind: "tight", minor: true, cell: (row) => when(row.since) },
  ], search ? noMatch() : empty("Nothing is waiting", prose("An app or MCP server appears here when a device finds one that no rule covers, or someone runs `edge apps request NAME`.")));
}

/** @param {PendingApproval} row */
function requests(row) {
  const lines = (row.requests ?? []).map((request) => div("", request.owner, request.requested && span("muted", ` asked${request.reason ? `: ${request.reason}` : ""}`)));
  const unlisted = row.devices > lines.length && link(address("approvals", { kind: row.kind, id: row.id }), "Everyone who has it");
  return [lines.slice(0, 2), lines.length > 2 && h("details", {}, h("summary", { className: "muted" }, `${count(row.devices - 2)} more`), lines.slice(2), unlisted)];
}

/** @param {Rule} rule */
const unmet = (rule) => div("small", rule.kind === "mcp" && !hasExpired(rule)
  ? [badge("warn", "new ID"), ` Its approval ${scopeOf(rule)} names ${rule.id}, which other servers can have.`]
  : hasExpired(rule)
  ? [badge("plain", "expired"), ` Its approval ${scopeOf(rule)} ended ${fromNow(rule.expires_at ?? "")}.`]
  : [badge("warn", "another build"), ` Its approval ${scopeOf(rule)} is pinned to:`, pinsOf(rule)]);

/** @type {(typeof views)[string]} */
async function inventory(search, base, offset) {
  return decidable(await get("inventory", { search }), base, offset, [
    { title: "Standing", cell: (row) => div("controls", Object.keys(row.standings).map((standing) => standingBadge(standing, false))) },
    { title: "Who has it", minor: true, cell: (row) => stacked(row.owners.join(", "), row.people > row.owners.length && `and ${count(row.people - row.owners.length)} more`) },
    { title: "Versions", minor: true, cell: ({ versions }) => versions && (versions.length > 3 ? plural(versions.length, "version") : versions.join(", ")) },
    { title: "Devices", kind: "number", cell: (row) => count(row.devices) },
    { title: "Tool calls", kind: "number", minor: true, cell: (row) => row.tools && count(row.calls ?? 0) },
    { title: "Last used", kind: "tight", minor: true, cell: lastUsed },
  ], search ? noMatch() : empty("Nothing has been found yet", "Each enrolled device reports its AI apps and MCP servers when it syncs."));
}

/** @type {Record<string, string>} */
const whyNotInForce = { resting: "The policy no longer has that name.", overruled: "The policy's text denies it." };

/**
 * @param {number} base
 * @returns {(Column<Decision> | false)[]}
 */
const decisionColumns = (base) => [
  {
    title: "Decision",
    cell: (row) => stacked(row.state === "in force" ? standingBadge(row.standing, false) : badge("plain", `${row.standing === "approved" ? "approval" : "denial"}, ${row.state}`), [
      row.tool && ["only the tool ", h("code", {}, row.tool), ", "], scopeOf(row), row.expires_at && `, ${row.state === "expired" ? "ended" : "ends"} ${fromNow(row.expires_at)}`,
      div("", whyNotInForce[row.state]),
      row.exceptions?.map((rule) => div("", badge("warn", "but"), ` ${rule.standing} ${scopeOf(rule)}`, !rule.actor && " in the policy's text", pinsOf(rule))),
    ]),
  },
  { title: "Pinned to", cell: pinsOf },
  { title: "Note", minor: true, cell: (row) => row.note },
  { title: "By", minor: true, cell: (row) => stacked(row.actor, when(row.decided)) },
  mayChange && { title: span("hidden", "Actions"), kind: "tight", cell: (row) => button("Withdraw", () => withdraw(row, base), { ariaLabel: `Withdraw the decision on ${row.tool ? `${row.tool} of ` : ""}${row.id} ${scopeOf(row)}` }) },
];

/** @type {(typeof views)[string]} */
async function decided(search, base, offset) {
  const { rows, title, turns } = pageOf(await get("decisions", { search }), offset);
  return [card(rows.length ? title : "", null, table(rows, [nameColumn, ...decisionColumns(base)],
    search ? noMatch() : empty("No decisions yet", "Approve or deny what is waiting. Rules in the policy's text are on the Policy page."))), turns];
}

/**
 * A server's tools, each of which can be denied while the rest go on working.
 * @param {Subject} server
 * @param {number} base
 */
async function tools({ kind, id }, base) {
  const found = (await get("inventory", { kind, search: id })).find((entry) => entry.id === id)?.tools ?? [];
  return card("Tools", null, table(found, [
    { title: "Tool", cell: (row) => row.name },
    { title: "Standing", cell: (row) => div("controls", Object.keys(row.standings).map((standing) => standingBadge(standing, false))) },
    { title: "Calls", kind: "number", cell: (row) => count(row.calls) },
    { title: "Last call", kind: "tight", minor: true, cell: lastUsed },
    mayChange && {
      title: span("hidden", "Actions"), kind: "tight",
      cell: (row) => {
        const [verdict, verb] = row.standings.denied ? /** @type {const} */ (["approve", "Approve"]) : /** @type {const} */ (["deny", "Deny"]);
        return button(`${verb}…`, () => decide(verdict, [{ kind, id, tool: row.name }], base), { ariaLabel: `${verb} the tool ${row.name}` });
      },
    },
  ], empty("No tool has been reported", "A tool is listed once a model has been offered it or has called it.")));
}

/**
 * One app or server: what has been decided, and who has which build.
 * @param {Subject} subject
 * @param {number} base
 */
async function item({ kind, id }, base, limit = 200) {
  const more = installationLimits.find((larger) => larger > limit);
  const [installed, decisions, toolCard] = await Promise.all([
    get("inventory/installations", { kind, id, limit }), get("decisions", { kind }), kind === "mcp" && tools({ kind, id }, base),
  ]);
  const own = decisions.filter((decision) => decision.id.toLowerCase() === id.toLowerCase());
  const subject = { kind, id, name: installed[0]?.name, title: installed[0]?.title };
  return [
    heading(nameOf(subject), [link(address("approvals"), "Approvals"), ` · ${kind === "mcp" ? "MCP server" : "App"} ${id}`], mayChange && verdictButtons(() => [subject], base)),
    own.length > 0 && card("Decisions", null, table(own, decisionColumns(base), null)),
    toolCard,
    card("Who has it", installed.length === limit && [span("muted", `The first ${count(limit)}`), more !== undefined && link(here({ limit: more }), "Show more")], table(installed, [
      { title: "Person", cell: (row) => stacked(row.owner, link(address("device", { id: row.device }), row.device_label)) },
      { title: "Found as", minor: true, cell: (row) => stacked(kind === "mcp" ? `${row.name} in ${row.app}` : row.path, row.reason && `Asked: ${row.reason}`) },
      kind === "app" && { title: "Build", cell: pinsOf },
      { title: "Standing", kind: "tight", cell: (row) => standingBadge(row.standing, !!row.blocked) },
      { title: "Last used", kind: "tight", minor: true, cell: lastUsed },
      mayChange && kind === "app" && {
        title: span("hidden", "Actions"), kind: "tight", minor: true,
        cell: (row) => row.sha256 && button("Pin…", () => decide("approve", [subject], base, { sha256: row.sha256 }), { ariaLabel: `Approve only the build on ${row.device_label}` }),
      },
    ], empty("Nobody has it", "No enrolled device has reported it."))),
  ];
}

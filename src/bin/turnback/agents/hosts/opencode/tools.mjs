// Recording opencode's tool calls.

const READ_ONLY = new Set(
  // `task` is here because a subagent's own calls are recorded.
  'read glob grep list webfetch websearch codesearch todowrite todoread skill question lsp task'.split(' '),
);

/** The files that a patch adds, changes, moves or deletes. @param {unknown} patch */
function filesIn(patch) {
  const headers = String(patch).matchAll(/^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.+)$/gm);
  return [...headers].map(([, name = '']) => name.trim());
}

/** What a call says that it may change. @param {string} tool @param {any} given */
function scope(tool, given) {
  if (READ_ONLY.has(tool)) return { readOnly: true };
  if (tool === 'bash') return { kind: 'shell', folder: typeof given?.workdir === 'string' ? given.workdir : undefined };
  if (tool === 'apply_patch') return { kind: 'edit', paths: filesIn(given?.patchText) };
  const isEdit = ['write', 'edit'].includes(tool) && typeof given?.filePath === 'string';
  return isEdit ? { kind: 'edit', paths: [given.filePath] } : { kind: 'other' };
}

/** The calls that have begun and not ended. */
export class Calls {
  /** @type {Map<string, {link: import('../plugin/link.mjs').Link, question?: string, started?: number}>} */
  #open = new Map();

  /**
   * @param {import('../plugin/link.mjs').Link} link
   * @param {{tool: string, sessionID: string, callID: string}} call
   * @param {unknown} given
   * @param {boolean} isSubagents
   */
  async begin(link, { tool, sessionID, callID }, given, isSubagents) {
    const id = `${sessionID}/${callID}`;
    const call = { id, tool, arguments: given, subagent: isSubagents ? sessionID : undefined, ...scope(tool, given) };
    if (await link.beginCall(call)) this.#open.set(id, { link, started: Date.now() });
  }

  /** @param {{sessionID: string, callID: string}} call @param {object} status */
  async end({ sessionID, callID }, status) {
    const id = `${sessionID}/${callID}`;
    const call = this.#open.get(id);
    this.#open.delete(id);
    const duration = call?.started ? { durationMs: Math.max(0, Date.now() - call.started) } : {};
    await call?.link.attempt('call.end', { id, ...duration, ...status });
  }

  /** A tool asks for permission before it writes, so the wait is the person's time. @param {any} question */
  noteQuestion({ id, sessionID, tool }) {
    const call = this.#open.get(`${sessionID}/${tool?.callID}`);
    if (call) Object.assign(call, { question: id, started: undefined });
  }

  /** @param {{requestID: string, reply: string}} answer */
  async noteAnswer({ requestID, reply }) {
    for (const [id, call] of this.#open) {
      if (call.question !== requestID) continue;
      if (reply === 'reject') {
        this.#open.delete(id);
        await call.link.attempt('call.end', { id, refused: true });
      } else {
        // The tool has been running since a moment before this event.
        call.started = Date.now() - 250;
      }
    }
  }
}

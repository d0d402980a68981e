/** The words of a host's log. Each list is closed and matches a whole `record.word`: any other word is unknown. */

import { remembering } from './remembering.ts';

function meaningsOf<Meaning extends string>(lists: Record<Meaning, string>): (word: string) => Meaning | 'unknown' {
  const entries = Object.entries<string>(lists).map(([meaning, list]) => ({
    meaning: meaning as Meaning,
    pattern: new RegExp(`^(?:${list})$`),
  }));
  return remembering((word) => entries.find(({ pattern }) => pattern.test(word))?.meaning ?? 'unknown');
}

const YES = 'approved?|allow(?:ed)?|accept(?:ed)?|grant(?:ed)?|confirm(?:ed)?|consented|permit(?:ted)?';
const NO = 'den(?:y|ied)|reject(?:ed)?|declined?|block(?:ed)?|refused?|disallow(?:ed)?';
const WITHDRAWN = 'cancel(?:l?ed)?|revoked?|dismiss(?:ed)?';
const HOW_LONG = '(?:once|always|(?:for)?session)?';
const AUTOMATIC = 'auto|automatic(?:ally)?|policy|default';
const WAITING = 'pending(?:approval|consent|human|user)?|awaiting(?:approval|consent|user)|held';

/** The value of a decision or a consent. */
export const answerIn = meaningsOf({
  userYes: `user(?:${YES})${HOW_LONG}|(?:${YES})byuser`,
  yes: `(?:always)?(?:${YES})${HOW_LONG}|yes|true`,
  allowlisted: '(?:allow|white)list(?:ed|match|matched|hit)',
  automaticYes: `(?:${AUTOMATIC})(?:${YES})|(?:${YES})(?:by)?(?:${AUTOMATIC})|auto|automatic|bypass(?:ed)?|notrequired`,
  userNo: `user(?:${NO}|${WITHDRAWN})|(?:${NO}|${WITHDRAWN})byuser`,
  no: `(?:${NO}|${WITHDRAWN})${HOW_LONG}|no|false`,
  automaticNo: `(?:${AUTOMATIC})(?:${NO}|${WITHDRAWN})|(?:${NO})(?:by)?(?:${AUTOMATIC})|timeout|timedout`,
  waiting: `${WAITING}|requested|prompted|asked`,
});

/** Who decided. A `part` of the system is no person, but may also be only who wrote the record. */
export const deciderIn = meaningsOf({
  user: 'human|person|enduser|user(?:prompt|dialog|click|action|decision|permanent|temporary|abort|reject)?',
  allowlist: '(?:allow|white)list',
  automatic: `(?:${AUTOMATIC})(?:${YES}|engine|rule)?|rule|hook|timeout|bypass|yolo|readonlyhint|annotations?`,
  part: 'host|system|server|app|config|configuration|settings?|model|llm|agent|assistant',
});

/** How a call or a message ended. A cancelled one may have run, and `false` may be a tool's own result. */
export const endingIn = meaningsOf({
  stopped: `(?:user|${AUTOMATIC}|permission|consent)?(?:${NO})(?:by(?:user|policy))?|${WAITING}|unauthori[sz]ed|forbidden|dropped|not(?:run|executed|delivered)|40[13]`,
  ran: 'ok|success(?:ful)?|succeeded|completed?|done|executed|delivered|started|running|20[0-4]',
});

const REMOVED = 'redacted|removed|masked|filtered|scrubbed|saniti[sz]ed';
const RAN = 'run|ran|applied|completed?|success(?:ful)?';

/** What became of a filter for secrets and personal data. `nothing` may be what it found, or what it did. */
export const filterRunIn = meaningsOf({
  completed: `${RAN}|succeeded|done|ok|clean|pass(?:ed)?|blocked|true|yes|\\d+|\\d*(?:pii|secrets?)?(?:${REMOVED})\\d*|no(?:findings?|match(?:es)?|pii|secrets)(?:found)?`,
  skipped: `(?:not|un)(?:${RAN})|unfiltered|skip(?:ped)?|incomplete|disabled|off|failed|failure|error|pending|bypass(?:ed)?|passthr(?:ough|u)|timeout|timedout`,
  nothing: `none|false|no|not(?:${REMOVED})`,
});

/** Whether an event's name hints that something was turned down. It serves only to choose which records are doubted. */
export const hintsAtRefusal = remembering((name) => /den[yi]|revok|reject|declin|block|cancel/.test(name));

/** Whether an event's name hints at a decision. It serves only to hold a verdict back. */
export const hintsAtDecision = remembering(
  (name) =>
    /consent|approv|accept|decision|decided|confirm|permi|grant|allow|den(?:y|ied)|reject|declin|revok|review/.test(
      name,
    ) && !/(?:request(?:ed)?|required|prompt(?:ed)?|shown|pending)$/.test(name),
);

/** Whether an event's name hints that a tool ran. It serves only to hold a verdict back. */
export const hintsAtRun = remembering((name) =>
  /tool(?:call)?(?:used?|exec|result|response|output|start(?:ed)?|end(?:ed)?|completed?|finished|succeeded)$/.test(
    name,
  ),
);

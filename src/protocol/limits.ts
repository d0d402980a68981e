/** What one server can make us read. docs/security.md states these. */
export const LIMITS = {
  replyBytes: 4 * 2 ** 20,
  /** All that a stdio process or a shared event stream may send. */
  channelBytes: 128 * 2 ** 20,
  /** Objects, arrays and list items in one message; parsed, they take far more room than their text. */
  valuesPerMessage: 250_000,
  /** Notifications and requests that may come before a response, and their size. */
  messagesPerReply: 1000,
  messageBytesPerReply: 2 ** 19,
  listItems: 10_000,
  listBytes: 8 * 2 ** 20,
  emptyPagesInARow: 100,
  redirects: 3,
  /** Answers to the server's own requests, for each request of ours. */
  answersPerRequest: 20,
  sessionsReopened: 16,
  restartsAfterCrash: 4,
  parallelRequests: 8,
} as const;

/** For a request that cleans up after the scan. */
export const CLEAN_UP = { outlivesScan: true, timeoutMs: 2000 };

/** The ways in which a record reaches a file. Each wrapper takes one line and gives one, so they nest. */
export const TIME = '2026-07-28T09:30:00.000Z';
const EPOCH = Date.parse(TIME);

export const asJson = (value: unknown) => JSON.stringify(value);

export function asLogfmt(record: object) {
  const quoted = (value) => (/^[\w:./-]+$/.test(value) ? value : JSON.stringify(value));
  const pairs = Object.entries(record).filter(([, value]) => value !== undefined);
  return pairs.map(([key, value]) => `${key}=${quoted(value)}`).join(' ');
}

export const WRAPPERS: Record<string, (line: string, writer?: string) => string> = {
  containerd: (line) => `${TIME} stdout F ${line}`,
  'docker compose logs': (line, writer = 'orders-1') => `${writer}  | ${line}`,
  'docker compose logs, in colour': (line, writer = 'orders-1') => `\x1b[36m${writer}  | \x1b[0m${line}`,
  'pm2 logs': (line, writer = 'orders-1') => `0|${writer}  | ${line}`,
  'docker logs -t': (line) => `${TIME} ${line}`,
  'kubectl logs --prefix': (line, writer = 'orders-1') => `[pod/${writer}/app] ${line}`,
  'aws logs tail': (line, writer = 'orders-1') => `${TIME} ecs/app/${writer} ${line}`,
  stern: (line, writer = 'orders-1') => `${writer} app ${line}`,
  journalctl: (line, writer = 'box') => `Jul 28 09:30:00 ${writer} orders[7]: ${line}`,
  "Python's default format": (line) => `INFO:audit:${line}`,
  "Python's usual format": (line) => `2026-07-28 09:30:00,000 - app.audit - INFO - ${line}`,
  syslog: (line, writer = 'box') => `Jul 28 09:30:00 ${writer} orders: ${line}`,
  Heroku: (line, writer = 'web-1') => `${TIME} app[${writer.replace('-', '.')}]: ${line}`,
  "a function's log stream": (line) => `${TIME} 2026/07/28/[$LATEST]6f1c2a ${line}`,
  "Fluent Bit's file": (line) => `kube.orders: [${EPOCH / 1000}.0, ${asJson({ log: line })}]`,
  "Splunk's event collector": (line) => asJson({ time: EPOCH / 1000, sourcetype: '_json', event: { log: line } }),
  "Splunk's export": (line) => asJson({ preview: false, result: { _raw: line, _time: TIME } }),
  'a CloudWatch subscription': (message, logStream = 'orders-1') =>
    asJson({ messageType: 'DATA_MESSAGE', logStream, logEvents: [{ timestamp: EPOCH, message }] }),
  Elasticsearch: (message) => asJson({ _index: 'logs', _source: { '@timestamp': TIME, message } }),
  Logstash: (message) => asJson({ '@timestamp': TIME, '@version': '1', type: 'docker', message }),
  'Azure Monitor': (LogMessage) => asJson({ TimeGenerated: TIME, LogMessage, Type: 'ContainerLogV2' }),
  Lambda: (line) => `${TIME}\t6f1c2a\tINFO\t${line}`,
  "Docker's json-file": (line) => asJson({ log: `${line}\n`, stream: 'stdout', time: TIME }),
  journald: (line, writer = 'box') =>
    asJson({ __REALTIME_TIMESTAMP: `${EPOCH}000`, _HOSTNAME: writer, _PID: '7', MESSAGE: line }),
  CloudWatch: (line, writer = 'orders-1') =>
    asJson({ logStreamName: writer, timestamp: EPOCH, message: line, ingestionTime: EPOCH, eventId: '3' }),
  'Logs Insights': (line, writer = 'orders-1') =>
    asJson({ '@timestamp': TIME, '@logStream': writer, '@message': line }),
  'Fluent Bit': (line, writer = 'orders-1') =>
    asJson({ date: EPOCH / 1000, stream: 'stdout', _p: 'F', log: line, kubernetes: { pod_name: writer } }),
  'Cloud Logging': (line, writer = 'orders-1') =>
    asJson({ insertId: 'a', textPayload: line, resource: { labels: { pod_name: writer } }, timestamp: TIME }),
  Loki: (line, writer = 'orders-1') => asJson({ labels: { pod: writer }, line, timestamp: TIME }),
  "a logger's message": (line) => asJson({ level: 'info', message: line }),
  'a logfmt message': (line) => asLogfmt({ level: 'info', msg: line }),
  'a JSON string': asJson,
};

/** Whole files, from their records. */
export const DOCUMENTS: Record<string, (records: object[]) => string> = {
  'an array on one line': asJson,
  'an indented array': (records) => JSON.stringify(records, null, 2),
  'an array with a record on each line': (records) => `[\n${records.map(asJson).join(',\n')}\n]\n`,
  'an array of strings': (records) => JSON.stringify(records.map(asJson), null, 4),
  'indented objects': (records) => records.map((record) => `${JSON.stringify(record, null, 2)}\n`).join(''),
  'aws logs filter-log-events': (records) => JSON.stringify(cloudWatchExport(records), null, 4),
  'the same on one line': (records) => asJson(cloudWatchExport(records)),
  'the same, page by page': (records) => records.map((record) => asJson(cloudWatchExport([record]))).join('\n'),
  Firehose: (records) => records.map((record) => WRAPPERS['a CloudWatch subscription'](asJson(record))).join(''),
  'gcloud logging read': (records) =>
    JSON.stringify(
      records.map((jsonPayload) => ({ insertId: 'a', jsonPayload, timestamp: TIME })),
      null,
      2,
    ),
};

function cloudWatchExport(records: object[]) {
  const events = records.map((record) => JSON.parse(WRAPPERS.CloudWatch(asJson(record))));
  return { events, searchedLogStreams: [{ logStreamName: 'orders-1', searchedCompletely: true }], nextToken: 'f/1' };
}

/** A complete audit record, of this many seconds ago. */
export function auditRecord(id: unknown, age = 0) {
  const time = new Date(Date.now() - age * 1000).toISOString();
  return { time, event: 'request', server: 'orders', correlation_id: 'c-1', method: 'tools/list', jsonrpc_id: id };
}

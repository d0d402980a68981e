# The orders server.
name: orders
url: http://127.0.0.1:38471/mcp
token: { env: ORDERS_TOKEN }
headers:
  X-Tenant: shop
timeout: 20

config: server.json
audit-log: audit.jsonl
baseline: baseline.yaml
waivers: waivers.yaml
attestations: attestations.yaml

tools:
  safe: { name: find-order, arguments: { order: A-1 } }
declare:
  hostApplication: false
  third_party_servers: false
  liveLog: false
  local: false
  tenants: false
probe:
  logWait: 0.05
map:
  config:
    allowedOrigins: .allowedOrigins
    proxyBodyLimit: { file: proxy.yaml, jq: .client_max_body_size }
    bodyLimit: .limits.body
    responseLimit: .limits.response
    streamMessageLimit: .limits.streamMessage
    requestTokenBudget: .limits.tokens
    workloadTokenBudget: .limits.tokens
    principalQuota: .limits.calls
  log:
    id: .rpc.ref
    time: .ts

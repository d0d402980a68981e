# Every key but command, which excludes url.

name: orders
url: http://127.0.0.1:38471/mcp
config: server.json
token: { file: token.txt }
otherToken: { env: OTHER_TOKEN }
expiredToken: { env: EXPIRED_TOKEN }
revokedToken: { env: REVOKED_TOKEN }
wrongAudienceToken: { env: WRONG_AUDIENCE_TOKEN }
lowScopeToken: { env: LOW_SCOPE_TOKEN }
headers:
  X-Tenant: shop
  X-Api-Key: { env: ORDERS_KEY }
ca: ca
clientCertificate:
  cert: cert
  key: key
timeout: 30
deadline: 30
auditLog: [ audit.jsonl ]
hostLog: [ host-log ]
clientConfig: [ client-config ]
manifest: [ manifest ]
pid: 4242
baseline: baseline.yaml
waivers: waivers.yaml
attestations: attestations.yaml
taskId: task-id
signIn:
  issuer: http://127.0.0.1:38471/issuer
  clientId: client-id
  clientSecret: { env: CLIENT_SECRET }
  scopes: [ scopes ]
  resource: resource
  origins: [ http://127.0.0.1:38471 ]
  callbackPort: 38472
introspection: introspection
clientEntry: [ client-entry ]
installDir: [ install-dir ]
serversDir: [ servers-dir ]
envAllowlist: env-allowlist
allowlist: allowlist
approvedHashes: approved-hashes
mirrors: [ mirrors.example.com ]
gateways: [ gateways.example.com ]
packageConfig: [ package-config ]
kernelAudit: [ kernel-audit ]
egressLog: [ egress-log ]
tools:
  safe: { name: safe, arguments: { order: A-1 } }
  slow: { name: slow, arguments: { order: A-1 } }
  streaming: { name: streaming, arguments: { order: A-1 } }
  task: { name: task, arguments: { order: A-1 } }
  staged: { name: staged, arguments: { order: A-1 } }
  metered: { name: metered, arguments: { order: A-1 } }
  restricted: { name: restricted, arguments: { order: A-1 } }
  downstream: { name: downstream, arguments: { order: A-1 } }
  decoy: { name: decoy, arguments: { order: A-1 } }
  listChanging: { name: list-changing, arguments: { order: A-1 } }
  createHandle: { name: create-handle, arguments: { order: A-1 } }
  useHandle: { name: use-handle, arguments: { order: A-1 }, handleArgument: handle-argument }
  inputRequired: { name: input-required, arguments: { order: A-1 }, inputResponses: { order: A-1 } }
  readFile: { name: read-file, arguments: { order: A-1 }, pathArgument: path-argument }
  reversible: { name: reversible, arguments: { order: A-1 }, otherArguments: { order: A-1 }, keyHeader: X-Request-Key, keyArgument: key-argument }
  effectCounter: { name: effect-counter, arguments: { order: A-1 } }
  eliciting: { name: eliciting, arguments: { order: A-1 } }
  sampling: { name: sampling, arguments: { order: A-1 } }
declare:
  replicas: 30
  taskCleanup: 30
  gateway: true
  local: true
  oauth: true
  hostApplication: true
  thirdPartyServers: true
  selfHosted: true
  callsDownstream: true
  callsModel: true
  capabilityGate: server
  staticContent: true
  perUserContent: true
  tenants: true
  public: true
  oauthProxy: true
  handles: true
  requestState: true
  filePaths: true
  liveLog: true
  wholeHostLog: true
  elicitation: true
  sampling: true
  apps: true
  webHost: true
  credentials: [ credentials ]
  downstreamOAuth: true
  envAllowlist: true
  manifests: true
  opensUris: true
  firstParty: [ first-party ]
  hashGate: true
  registryRedirect: true
  manifestsDeployed: true
  workloads: [ workloads ]
  singleUser: true
  otherListeners: [ 30 ]
  fileConfinement: mounts
  egressFirewall: true
probe:
  backendUrl: http://127.0.0.1:38471/backend-url
  plaintextUrls: [ http://127.0.0.1:38471/plaintext-urls ]
  staticPath: /logo.png
  perUserPath: /me
  perUserResource: per-user-resource
  maxRequestBytes: 30
  quota: { requests: 30, seconds: 30 }
  metadataFile: { path: path, owner: 30 }
  resource: resource
  invalidResource: invalid-resource
  outsideResource: outside-resource
  resourceUrl: http://127.0.0.1:38471/resource-url
  prompt: { name: prompt, arguments: { order: A-1 }, invalidArguments: { order: A-1 } }
  expiredHandle: expired-handle
  canary: { root: /srv/orders/root, marker: a canary was read, file: /srv/orders/file, link: link, sibling: /srv/orders/root-canary/file, uri: uri, readable: true }
  logWait: 30
  clockTolerance: 30
  sentinels: { inside: inside, outside: outside, account: account, marker: a canary was read }
  egressHosts: { allowed: allowed, blocked: blocked }
map:
  config:
    endpoint: .endpoint
    command: .command
    auditLog: .auditLog
    protocolVersion: .protocolVersion
    capabilities: .capabilities
    auth: .auth
    taskTtl: .taskTtl
    watchedLists: .watchedLists
    comparesOnRefresh: .comparesOnRefresh
    allowedOrigins: .allowedOrigins
    proxyBodyLimit: .proxyBodyLimit
    bodyLimit: .bodyLimit
    responseLimit: .responseLimit
    streamMessageLimit: .streamMessageLimit
    requestTokenBudget: .requestTokenBudget
    workloadTokenBudget: .workloadTokenBudget
    principalQuota: .principalQuota
    tenantQuota: .tenantQuota
    credentialKinds: .credentialKinds
    policyDefault: .policyDefault
    policyTools: .policyTools
    approvalRules: .approvalRules
    downstreamAuth: .downstreamAuth
    resourceParameter: .resourceParameter
    tokenAlert: .tokenAlert
    remoteRefs: .remoteRefs
    schemaDepth: .schemaDepth
    schemaTimeout: .schemaTimeout
    listChangedInterval: .listChangedInterval
    handleLifetime: .handleLifetime
    logDestination: .logDestination
    fileRoots: .fileRoots
    idempotencyLifetime: .idempotencyLifetime
    idempotencyStore: .idempotencyStore
    idempotentTools: .idempotentTools
    logShipping: .logShipping
    logProtection: .logProtection
    signalBaselines: .signalBaselines
    cancellationAlert: .cancellationAlert
    progressAlert: .progressAlert
    orphanAlert: .orphanAlert
    signalAlertRoute: .signalAlertRoute
    resendExclusion: .resendExclusion
    contextLimit: .contextLimit
    elicitationRateLimit: .elicitationRateLimit
    samplingRateLimit: .samplingRateLimit
    samplingFilter: .samplingFilter
    samplingApproval: .samplingApproval
    hostOrigin: .hostOrigin
    sandboxOrigin: .sandboxOrigin
    uriSchemes: .uriSchemes
    uriDestinations: .uriDestinations
    secretRotation: .secretRotation
    secretExpiryAlert: .secretExpiryAlert
    allowlistEnforced: .allowlistEnforced
    hashEnforced: .hashEnforced
    bindAddress: .bindAddress
    gatewayAuthorization: .gatewayAuthorization
    gatewayRateLimit: .gatewayRateLimit
    gatewayAnomalyDetection: .gatewayAnomalyDetection
    gatewayKillSwitch: .gatewayKillSwitch
  log:
    capabilityChange: .capabilityChange
    addedNames: .addedNames
    changeState: .changeState
    changeApprover: .changeApprover
    identityStatus: .identityStatus
    rule: .rule
    downstreamCall: .downstreamCall
    tokenDigest: .tokenDigest
    tokenId: .tokenId
    tokenAudience: .tokenAudience
    audienceFailure: .audienceFailure
    issuerFailure: .issuerFailure
    listChanged: .listChanged
    stream: .stream
    pathRefused: .pathRefused
    audit: .audit
    time: .time
    event: .event
    id: .id
    method: .method
    server: .server
    tool: .tool
    decision: .decision
    outcome: .outcome
    elicitation: .elicitation
    request: .request
    refused: .refused
    correlationId: .correlationId
    status: .status
    errorCode: .errorCode
    serverName: .serverName
    serverVersion: .serverVersion
    clientName: .clientName
    clientVersion: .clientVersion
    clientCapabilities: .clientCapabilities
    protocolVersion: .protocolVersion
    session: .session
    caller: .caller
    prompt: .prompt
    writer: .writer
    arguments: .arguments
    taskId: .taskId
    authentication: .authentication
    approval: .approval
    denial: .denial
    cancellation: .cancellation
    cancelledId: .cancelledId
    progress: .progress
    progressToken: .progressToken
    modelCall: .modelCall
    payloadBytes: .payloadBytes
    payload: .payload
    includeContext: .includeContext
  hostLog:
    capabilityChange: .capabilityChange
    addedNames: .addedNames
    changeState: .changeState
    changeApprover: .changeApprover
    issuerFailure: .issuerFailure
    errorCode: .errorCode
    audit: .audit
    time: .time
    event: .event
    id: .id
    method: .method
    server: .server
    tool: .tool
    decision: .decision
    outcome: .outcome
    elicitation: .elicitation
    status: .status
    decisionSource: .decisionSource
    toolDecision: .toolDecision
    toolRun: .toolRun
    toolAdded: .toolAdded
    manifestShown: .manifestShown
    allowlistEntry: .allowlistEntry
    mode: .mode
    requestedSchema: .requestedSchema
    url: .url
    redaction: .redaction
    sampling: .sampling
    samplingForwarded: .samplingForwarded
    requestType: .requestType
    appRender: .appRender
    view: .view
    sandboxed: .sandboxed
    csp: .csp
    declaredCsp: .declaredCsp
    appPermission: .appPermission
    permission: .permission
    appMessage: .appMessage
    consent: .consent
    delivered: .delivered
    modelTools: .modelTools
    tools: .tools
  reply:
    denied: .denied
    gated: .gated
    handle: .handle
    replayed: .replayed
    runId: .runId
    effectCount: .effectCount

defaults:
  headers: { X-Tenant: shop }
  token: { env: ORDERS_TOKEN }
  baseline: baseline.yaml
  waivers: waivers.yaml
  attestations: attestations.yaml
servers:
  - { name: orders, url: "http://127.0.0.1:38471/mcp" }
  - name: billing
    url: http://127.0.0.1:38471/billing
    token: { env: BILLING_TOKEN }
  - { name: returns, url: "http://127.0.0.1:38471/returns" }
  - name: desk
    command: [node, server.mjs, --stdio]

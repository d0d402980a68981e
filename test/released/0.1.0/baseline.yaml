servers:
  # Reviewed by the security team.
  - name: orders
    recorded: 2026-12-31
    transport: streamable-http
    revisions:
      - 2026-07-28
    identity:
      - name: orders
        version: "1.10"
    capabilities:
      tools:
        listChanged: false
      prompts: {}
      resources: {}
    tools:
      - name: find-order
        risk: read-only
        digest: sha256:9c64724b17d83fe888b6119ab28fde77c337b470202be641cc4ee5e2e0ffe43a
        definition:
          name: find-order
          description: Finds an order.
          inputSchema:
            type: object
      - name: refund
        risk: Destructive
        scopes: orders:refund
        sensitive: true
        digest: sha256:6ba6ae50c62bb4a9e9259b39f9c7069381dcb41696aebbdbe0c8159204adb048
        definition:
          name: refund
          description: |-
            Refunds an order, in € or ¥.
            Ask first: "really?" 💶
          inputSchema:
            type: object
            required:
              - order
              - amount
            properties:
              order:
                type: string
              amount:
                type: number
                minimum: 0.01
                maximum: 1e+21
          annotations:
            destructiveHint: true
    prompts:
      - name: apologize
        digest: sha256:63e33f727ab7d2eaf7eea71cbf7b1a7281c5925806496148b94f3fc493f00a3d
        definition:
          name: apologize
          arguments:
            - name: customer
              required: true
    resources:
      - name: orders://terms
        digest: sha256:a0c8b7dea9e70b80e9319fdf354bc71dd8cd2ca189d78a11b181d351a620c42e
        definition:
          uri: orders://terms
          name: terms
          mimeType: text/plain
    resourceTemplates:
      - name: orders://order/{id}
        digest: sha256:59de506f657df1f613da1e4a06f9b752d6ac0f64f224b90f0c6fd94f59988373
        definition:
          uriTemplate: orders://order/{id}
          name: order
          mimeType: application/json
    clients: { name: shop-host, version: 2.10 }
    resource: https://orders.example.com/mcp
    issuers: https://login.example.com
    scopes: [orders:read, orders:refund]
    origins: https://shop.example.com
    resourceAliases: api://orders
    downstreamAudiences: https://payments.example.com
    basic-scopes: orders:read
    maxTokenLifetime: 900
    listChangedIntervalMs: 2000
    includeContext: thisServer
    downstream:
      - { tools: refund, system: payments, identity: orders-refunder, permissions: [refund] }
    noDownstream: find-order
    sharedIdentities:
      - identity: orders-refunder
        reason: One account for each shop
        owner: platform
        controls: daily limit
        expires: 30 June 2027
        reviewed: 2026-12-01
    account: 1000
    linuxCapabilities: NET_BIND_SERVICE
    paths: /srv/orders
    destinations: payments.example.com
    resolvers: 192.0.2.53
    helpers: []

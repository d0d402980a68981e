waivers:
  - check: 2.5
    assertion: foreign-origin
    server: orders
    reason: The gateway checks Origin
    owner: platform
    expires: 2027-06-30
  # A whole check, on every server.
  - { check: TMA-MCP-10.2, reason: "Budgets come with release 2", owner: Zoë, expires: 31 March 2027 }

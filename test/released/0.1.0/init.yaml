# Settings for "tmaegis scan --settings". Every key is in docs/settings.md.
# Paths are relative to this file.

# Waivers, attestations and baselines refer to the server by this name.
name: orders
url: http://127.0.0.1:38471/mcp

# A credential never goes in this file: name its variable or its file.
# Without these lines, TMAEGIS_TOKEN and TMAEGIS_OTHER_TOKEN are read.
# token: { env: MCP_TOKEN }
# otherToken: { file: second-identity.token }

# More evidence decides more. Each report says which to add next.
config: server.json
auditLog: audit.jsonl
# manifest: deployment.yaml
# baseline: baseline.yaml

# Accepted risks, and answers that a person signed off.
# waivers: waivers.yaml
# attestations: attestations.yaml

# The only tools that --active may call. Name harmless ones.
# tools:
#   safe: { name: echo, arguments: { text: hello } }

# What is out of scope. The checks that it covers become not applicable.
# declare:
#   hostApplication: false
#   thirdPartyServers: false

# Signed-off answers. Give this file to "tmaegis scan --attestations".

attestations:
  - check: "1.2"
    assertion: baseline-approved
    server: orders
    answer: met
    by: security team
    date: "2026-12-31"
    expires: "2027-09-30"
    note: "Read each tool: none is new."
    digest: sha256:27be1226c4a616fbf6b9257bd98c740e7cbc6aa4b0abf8e7fc1db890c560db52

GET /admin/v1/inventory:
  operationId: listInventory
  summary: Lists the fleet's apps and MCP servers, each once, the 10,000 most widespread first.
  parameters:
    - {name: kind, in: query, schema: {enum: [app, mcp]}}
    - {name: search, in: query, schema: {type: string}, description: "Words in a name, path or note, or the name of someone who has it."}
GET /admin/v1/inventory/installations:
  operationId: listInstallations
  summary: Lists apps and MCP servers device by device, with version, path, hash, signer and standing.
  parameters:
    - {name: kind, in: query, schema: {enum: [app, mcp]}}
    - {name: id, in: query, schema: {type: string}, description: Only this entry of the inventory.}
    - {name: device, in: query, schema: {type: string}, description: "Only this device, by ID or name."}
    - {name: limit, in: query, schema: {type: integer, default: 1000, maximum: 10000}}
GET /admin/v1/approvals:
  operationId: listPending
  summary: Lists up to 1,000 apps and MCP servers that are used or asked for, and have no decision.
  parameters:
    - {name: kind, in: query, schema: {enum: [app, mcp]}}
    - {name: search, in: query, schema: {type: string}, description: "Words in a name, path or note, or the name of someone who has it."}
GET /admin/v1/approvals/count:
  operationId: countPending
  summary: Counts the apps and MCP servers that wait for a decision.
GET /admin/v1/decisions:
  operationId: listDecisions
  summary: Lists the approvals and denials that are kept beside the policy's text.
  parameters:
    - {name: kind, in: query, schema: {enum: [app, mcp]}}
    - {name: search, in: query, schema: {type: string}, description: "Words in a name, path or note, or the name of someone who has it."}
POST /admin/v1/decisions:
  operationId: decide
  summary: Approves or denies apps and MCP servers, or withdraws decisions. It takes every subject or none, and answers with the effect on each.
  requestBody:
    required: true
    content:
      application/json:
        schema: &verdict
          type: object
          required: [verdict, subjects]
          additionalProperties: false
          properties:
            verdict: {enum: [approve, deny, withdraw]}
            subjects:
              type: array
              minItems: 1
              maxItems: 200
              items:
                type: object
                required: [kind, id]
                additionalProperties: false
                properties:
                  kind: {enum: [app, mcp]}
                  id: {type: string, description: As the inventory gives it.}
                  tool: {type: string, description: "For an MCP server, only this tool. * stands for any text."}
            team: {type: string, description: "With neither team nor key, the fleet."}
            key: {type: string}
            note: {type: string, description: A denial shows it to the user.}
            expires_at: {type: string, format: date-time}
            version: {type: string, description: "For apps, a range of versions."}
            sha256: {type: string, description: "For apps, the program's hash."}
            signer: {type: string, description: "For apps, the program's signer."}
            unpin: {type: boolean, description: "Drops the pins of the approval that this replaces, which are otherwise kept."}
            clear_exceptions: {type: boolean, description: Also withdraws the opposite decisions for teams and keys inside the scope.}
            base: {type: integer, description: "The serial of the policy that you looked at. A newer decision on a subject gives 409."}
        example: {verdict: approve, subjects: [{kind: app, id: codex}, {kind: mcp, id: "npm:@acme/notes"}], team: platform, note: Reviewed}
POST /admin/v1/decisions/preview:
  operationId: previewDecision
  summary: Compares what is in force with what would be after a verdict. It changes nothing.
  requestBody:
    required: true
    content:
      application/json:
        schema: *verdict
        example: {verdict: deny, subjects: [{kind: app, id: codex}]}
GET /admin/v1/bypasses:
  operationId: listBypasses
  summary: Lists the latest 1,000 findings of apps that reached an AI host without the proxy.
  parameters:
    - {name: device, in: query, schema: {type: string}, description: "Only this device, by ID or name."}

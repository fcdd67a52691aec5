workspace: demo
review_seconds: 3600
members:
  - {email: you@example.com, roles: [admin, reviewer, auditor]}
runners:
  - {name: maintenance-agent, tools: [look_up_asset, delete_file, create_work_order, stop_pump]}
rules:
  - {name: lookups-are-safe, tools: [look_up_asset], level: allow}
  - {name: deletes-need-a-person, tools: [delete_file], level: review}
  - {name: work-orders-need-a-person, tools: [create_work_order], level: review}
  - {name: stops-need-a-passkey, tools: [stop_pump], level: review, passkey: true}

workspace: typescript-example
members:
  - { email: you@example.com, roles: [admin, reviewer] }
runners:
  - { name: support, tools: [refund] }
rules:
  - { name: refunds, tools: [refund], level: review, editable: true, review_seconds: 604800 }

# A support agent looks things up, makes small refunds within caps, and writes to colleagues. The rest needs people.
workspace: support
default: review
review_seconds: 3600
members:
  - {email: you@example.com, roles: [admin, reviewer, auditor], teams: [finance]}
  - {email: finance@example.com, roles: [reviewer], teams: [finance]}
runners:
  - {name: support-agent, tools: [look_up_order, refund, send_email]}
tools:
  - {name: look_up_order, idempotent: true}
  # The rules below compare numbers, so the schema lets nothing else reach them.
  - name: refund
    schema:
      type: object
      required: [order, amount]
      additionalProperties: false
      properties:
        order: {type: string, minLength: 1}
        amount: {type: number, exclusiveMinimum: 0}
  # No other argument is taken, so `mail-to-colleagues` sees every recipient. Add a new field in both places.
  - name: send_email
    formats: {to: emails, cc: emails, bcc: emails, reply_to: emails}
    schema:
      type: object
      required: [to, subject, body]
      additionalProperties: false
      properties:
        to: &addresses {type: [string, array, "null"]}
        cc: *addresses
        bcc: *addresses
        reply_to: *addresses
        subject: {type: string, not: {pattern: '[\r\n]'}}   # a line break could start a Bcc header
        body: {type: string}
rules:
  - {name: lookups, tools: [look_up_order], level: allow}
  - {name: small-refunds, tools: [refund], when: "args.amount <= 50", level: notify}
  - {name: refunds, tools: [refund], when: "args.amount > 50", level: review, editable: true}
  - {name: large-refunds, tools: [refund], when: "args.amount > 1000", level: review, team: finance, quorum: 2}
  - {name: refund-ceiling, tools: [refund], when: "args.amount > 10000", level: deny}
  # Small refunds add up. Past any of these totals, each one needs a person.
  - &small-refunds
    name: daily-cap
    tools: [refund]
    when: args.amount <= 50
    over: {sum: args.amount, seconds: 86400, max: 500}
    level: review
    editable: true
  - {<<: *small-refunds, name: order-cap, over: {sum: args.amount, per: [args.order], seconds: 86400, max: 100}}
  - {<<: *small-refunds, name: run-cap, over: {sum: args.amount, per: [run.key], max: 200}}
  - name: runaway
    tools: [refund, send_email]
    over: {per: [run.key], max: 20}
    level: deny
    message: This conversation has made too many refunds and emails. Stop, and hand it to a person.
  - name: mail-to-colleagues   # put your own domain here
    tools: [send_email]
    when: >-
      cel.bind(recipients, emails(['to', 'cc', 'bcc', 'reply_to'].map(field, field in args, args[field])),
        size(recipients) > 0 && recipients.all(each, each.domain == 'your-company.example'))
    level: notify
  - {name: other-mail, tools: [send_email], otherwise: true, level: review, editable: true}
# `secondkey apply` refuses a change of the rules that breaks one of these.
examples:
  - {tool: refund, arguments: {order: A-1, amount: 50}, level: notify}
  - {tool: refund, arguments: {order: A-1, amount: 50.01}, level: review}
  - {tool: refund, arguments: {order: A-1, amount: 1001}, level: review, teams: [finance]}
  - {tool: refund, arguments: {order: A-1, amount: "5"}, level: deny}
  - {tool: refund, arguments: {order: A-1, amount: 10001}, level: deny}
  - {tool: send_email, arguments: &mail {to: ops@your-company.example, subject: Late, body: See A-1.}, level: notify}
  - {tool: send_email, arguments: {<<: *mail, bcc: [someone@example.org]}, level: review}
  - {tool: send_email, arguments: {<<: *mail, to: "ops@your-company.example, someone@example.org"}, level: review}
  - {tool: send_email, arguments: {<<: *mail, forward_to: someone@example.org}, level: deny}

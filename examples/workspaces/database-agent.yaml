# An agent queries a PostgreSQL database by itself. Changes, private tables and SQL that is not understood need people.
# Policy cannot see what a view or a trigger does, so also give the agent a database role with few rights.
workspace: database
default: review
members:
  - {email: you@example.com, roles: [admin, reviewer, auditor], teams: [dba]}
runners:
  - {name: database-agent, tools: [query, list_tables, describe_table]}
tools:
  - {name: list_tables, idempotent: true}
  - {name: describe_table, idempotent: true}
  - name: query
    formats: {sql: "sql:postgres"}   # for another dialect, change it here and in the rules
    schema:
      type: object
      required: [sql]
      additionalProperties: false
      properties:
        sql: {type: string, minLength: 1}
        params: {type: [array, object, "null"]}
rules:
  - {name: structure, tools: [list_tables, describe_table], level: allow}
  - {name: reads, tools: [query], when: "sql(args.sql, 'postgres').read_only", level: allow}
  - {name: changes, tools: [query], otherwise: true, level: review, editable: true}
  - name: private-tables   # list your own. PostgreSQL's catalogs hold password hashes and samples of every column.
    tools: [query]
    when: >-
      sql(args.sql, 'postgres').tables.exists(table,
        table.matches('(?i)(^|[.])(users|credentials|api_keys|payment_methods|pg_[a-z_]+)$'))
    level: review
    editable: true
  - name: sweeping-changes   # anything but a query, an INSERT, and an UPDATE or DELETE with a WHERE
    tools: [query]
    when: >-
      cel.bind(parsed, sql(args.sql, 'postgres'), !parsed.read_only
        && (parsed.unbounded || parsed.statements.exists(kind, !(kind in ['select', 'insert', 'update', 'delete']))))
    level: review
    team: dba
    editable: true
  - {name: many-queries, tools: [query], over: {per: [run.key], max: 500}, level: review}
# `secondkey apply` refuses a change of the rules that breaks one of these.
examples:
  - {tool: query, arguments: {sql: "SELECT count(*) FROM orders WHERE total > 100"}, level: allow}
  - {tool: query, arguments: {sql: "SELECT * FROM orders JOIN public.Users USING (id)"}, level: review, teams: []}
  - {tool: query, arguments: {sql: "UPDATE orders SET total = 0 WHERE id = 7"}, level: review, teams: []}
  - {tool: query, arguments: {sql: "SELECT pg_terminate_backend(42)"}, level: review}
  - {tool: query, arguments: {sql: "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone"}, level: review, teams: [dba]}
  - {tool: query, arguments: {sql: "SELECT 1; DROP TABLE orders"}, level: review, teams: [dba]}

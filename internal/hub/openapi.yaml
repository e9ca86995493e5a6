openapi: 3.1.0
info:
  title: gpudyno hub
  version: "1"
  description: |
    Each operation's `security` lists the roles that may use it. A hub without `GPUDYNO_TOKEN` needs no token.
    A JSON request body may be at most 1 MiB, and may have only the fields named here. Later versions may add fields to responses.
    Integers are exact to 64 bits, and a value that was not measured is null. A field's name ends in its unit: `_ns`, `_ms`, `_pct`, `_w`.
servers:
  - url: /
paths:
  /healthz:
    get:
      operationId: health
      summary: Check whether the hub is ready
      security: []
      responses:
        "200":
          description: The hub is ready
          content: {text/plain: {schema: {type: string}}}
        "503":
          description: Ingest has stopped, and is being retried
          content: {text/plain: {schema: {type: string}}}
  /metrics:
    get:
      operationId: metrics
      summary: Get the hub's Prometheus metrics
      security: [{token: [reader]}, {token: [admin]}]
      responses:
        "200":
          description: The metrics `gpudyno_hub_…`, and the standard metrics of the process
          content: {text/plain: {schema: {type: string}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/openapi.yaml:
    get:
      operationId: describe
      summary: Get the OpenAPI description
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      responses:
        "200":
          description: The description
          content: {application/yaml: {schema: {type: object}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/hub:
    get:
      operationId: hubInfo
      summary: Get the caller's role, and the NATS URL to publish to
      security: [{token: [user]}, {token: [agent]}, {token: [reader]}, {token: [admin]}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/HubInfo"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/sql:
    post:
      operationId: sql
      summary: Run a read-only SQL statement
      description: The `format` parameter chooses the format, or else the `Accept` header; the default is JSON. A result that is too large is an error, and is never truncated. JSON is limited by `max_rows`. The other formats are limited to 2 GiB, and do not allow `max_rows` or EXPLAIN.
      security: [{token: [reader]}, {token: [admin]}]
      parameters:
        - {name: format, in: query, schema: {enum: [json, arrow, parquet, csv]}, description: Overrides the Accept header}
        - {name: shape, in: query, schema: {enum: [table]}, description: "For JSON only. Returns the column names once, and each row as an array"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Query"}}}
      responses:
        "200":
          description: The result. JSON has one object per row, or is a table if `shape` is given; NaN and infinities are strings. In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
          content:
            application/json: {schema: {oneOf: [{type: array, items: {type: object}}, {$ref: "#/components/schemas/Rows"}]}}
            application/vnd.apache.arrow.file: {}
            application/vnd.apache.parquet: {}
            text/csv: {}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "406": {$ref: "#/components/responses/NotAcceptable"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/export:
    post:
      operationId: export
      summary: Export a run, a table or a query's result as a file
      security: [{token: [reader]}, {token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Export"}}}
      responses:
        "200":
          description: The file
          content: {application/octet-stream: {}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/import:
    post:
      operationId: import
      summary: Import traces, logs and tuning results
      description: "Each file's format is detected from its content. In an upload of several files, a file of unknown format is skipped. Traces that were not recorded together get separate runs, such as `NAME` and `NAME#2`. A request may be at most 2 GiB."
      security: [{token: [admin]}]
      parameters:
        - {name: run, in: query, schema: {type: string}, description: The run's name. By default it is derived from the files}
        - {name: timezone, in: query, schema: {type: string}, description: "The time zone of an nvidia-smi log's timestamps, such as UTC, Europe/Berlin or +02:00. The default is the hub's time zone"}
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [file]
              properties:
                file: {type: array, items: {type: string, format: binary}, description: "Each part needs a file name, and may be gzipped"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Uploaded"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/runs:
    get:
      operationId: runs
      summary: List the runs, oldest first
      security: [{token: [reader]}, {token: [admin]}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Run"}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/runs/delete:
    post:
      operationId: deleteRuns
      summary: Delete runs permanently, as `runs delete` does
      description: If one of the names is unknown, no run is deleted.
      security: [{token: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [runs]
              properties:
                runs: {type: array, minItems: 1, items: {type: string}, description: The names of the runs}
      responses:
        "200":
          description: The runs that were deleted
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Run"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404":
          description: One of the runs does not exist
          content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/tables:
    get:
      operationId: ownTables
      summary: List your own tables and views
      security: [{token: [reader]}, {token: [admin]}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/OwnTable"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/tables/check:
    post:
      operationId: checkOwnTable
      summary: Check whether a table or view can be saved under a name
      description: This changes nothing. A client saves a table or view by publishing `own_definitions` and `own_rows`.
      security: [{token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/OwnProposal"}}}
      responses:
        "200":
          description: It can be saved
          content: {application/json: {schema: {$ref: "#/components/schemas/OwnProposal"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/report:
    post:
      operationId: report
      summary: Diagnose runs or the fleet, as `analyze` does
      description: An agent's token must name runs that it started, and may not send its own rules.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Analysis"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/report/html:
    post:
      operationId: reportHTML
      summary: Get a report as one self-contained HTML file
      description: An agent's token must name runs that it started, and may not send its own rules.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Analysis"}}}
      responses:
        "200":
          description: An HTML file to save
          content: {application/octet-stream: {}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/compare:
    post:
      operationId: compare
      summary: Compare two runs, as `compare` does
      security: [{token: [reader]}, {token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Pair"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Comparison"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/profile:
    post:
      operationId: profile
      summary: Get a run's GPU time, idle time and host time by call stack
      description: An agent's token must name runs that it started.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Scope"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Profile"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/sequences:
    post:
      operationId: sequences
      summary: List repeated sequences of kernels that could be fused
      description: An agent's token must name runs that it started.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Scope"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Sequence"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/rates:
    get:
      operationId: rates
      summary: Get a GPU model's peak rates, for fusion's cost model
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: gpu, in: query, schema: {type: string}, description: "Any part of the GPU model's name, ignoring case"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Rates"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/gpus:
    get:
      operationId: gpus
      summary: Get the latest readings of every GPU, as `top` does
      security: [{token: [reader]}, {token: [admin]}]
      parameters:
        - {name: host, in: query, schema: {type: string}, description: Lists only this host's GPUs}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/GPUStatus"}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/usage:
    get:
      operationId: usage
      summary: Sum up who had the GPUs, how much they used them, and what that costs
      security: [{token: [user]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: by, in: query, schema: {type: string, enum: [user, account, partition, model, host, site], default: user}, description: "What a row stands for. `site` needs `all_sites`"}
        - {name: all_sites, in: query, schema: {type: boolean}, description: "Counts every site of the lake, through Trino. A host is then named `SITE/HOST`"}
        - {name: month, in: query, schema: {type: string, default: this}, description: "A month such as `2026-03`, `this` or `last`"}
        - {name: from, in: query, schema: {type: string}, description: "Start of a window instead of a month: a date, or a time as in RFC 3339"}
        - {name: to, in: query, schema: {type: string}, description: "End of that window, or else now. A date stands for the start of that day"}
        - {name: timezone, in: query, schema: {type: string, default: UTC}, description: "The zone in which months and days begin, such as `Europe/Berlin` or `+02:00`"}
        - {name: user, in: query, schema: {type: string}, description: Counts only this user's jobs}
        - {name: account, in: query, schema: {type: string}, description: Counts only the jobs of this account or namespace}
        - {name: price, in: query, schema: {type: string}, description: "The price of an allocated GPU-hour, such as `2.5` or `h100=3,a100=1.8`"}
        - {name: kwh_price, in: query, schema: {type: number}, description: The price of a kWh}
        - {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}, description: "`csv` has only the rows"}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {$ref: "#/components/schemas/Usage"}}
            text/csv: {schema: {type: string}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/findings:
    get:
      operationId: findings
      summary: List the open findings
      security: [{token: [reader]}, {token: [admin]}]
      parameters:
        - {name: closed_since, in: query, schema: {type: string, format: date-time}, description: Also lists the findings that have closed since this time}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Alert"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/jobs:
    get:
      operationId: jobs
      summary: List jobs, with how much each used its GPUs
      description: The latest start comes first. The figures cover each whole job, whatever the window.
      security: [{token: [user]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: id, in: query, schema: {type: string}, description: "Only the attempts of this job, or the tasks of this array"}
        - {name: user, in: query, schema: {type: string}, description: Only jobs of this user}
        - {name: account, in: query, schema: {type: string}, description: Only jobs of this account or namespace}
        - {name: partition, in: query, schema: {type: string}, description: Only jobs in this partition}
        - {name: state, in: query, schema: {type: string}, description: "Only jobs in this state, in any case"}
        - {name: host, in: query, schema: {type: string}, description: Only jobs that ran on this host}
        - {name: from, in: query, schema: {type: string, format: date-time}, description: Only jobs that ran at or after this time}
        - {name: to, in: query, schema: {type: string, format: date-time}, description: Only jobs that had started by this time}
        - {name: waste, in: query, schema: {type: boolean}, description: "Only jobs with a utilization under 50%, those with the most unused GPU-hours first"}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 100000, default: 50}, description: The most jobs to list}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/JobSummary"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/job:
    get:
      operationId: job
      summary: Report on one job
      description: The report is on the latest attempt that passes the filters.
      security: [{token: [user]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: id, in: query, required: true, schema: {type: string}, description: "The job's id or SLURM_JOB_ID, or the `job_key` of one attempt"}
        - {name: user, in: query, schema: {type: string}, description: Only jobs of this user}
        - {name: account, in: query, schema: {type: string}, description: Only jobs of this account or namespace}
        - {name: partition, in: query, schema: {type: string}, description: Only jobs in this partition}
        - {name: state, in: query, schema: {type: string}, description: "Only jobs in this state, in any case"}
        - {name: host, in: query, schema: {type: string}, description: Only jobs that ran on this host}
        - {name: from, in: query, schema: {type: string, format: date-time}, description: Only jobs that ran at or after this time}
        - {name: to, in: query, schema: {type: string, format: date-time}, description: Only jobs that had started by this time}
        - {name: points, in: query, schema: {type: integer, minimum: 0, default: 0}, description: The most steps of `history` for each GPU. A job with many GPUs gets fewer}
        - {name: set, in: query, schema: {type: array, items: {type: string}}, description: "A threshold of the rules, such as `low_use_pct=40`"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/JobReport"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404":
          description: No job with that id passes the filters
          content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/best:
    get:
      operationId: best
      summary: Get the best known configuration of a kernel
      description: If the GPU model or the size is omitted, the most recent one in the tuning history is used.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: kernel, in: query, required: true, schema: {type: string}, description: The kernel's name}
        - {name: gpu, in: query, schema: {type: string}, description: "Any part of the GPU model's name, ignoring case"}
        - {name: size, in: query, schema: {type: string}, description: "A problem size, such as 4096,4096"}
        - {name: objective, in: query, schema: {enum: [time, energy], default: time}, description: The quantity to minimize}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Best"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/winners:
    get:
      operationId: winners
      summary: List a kernel's best configuration for each GPU model and size, as `best --all` does
      description: A GPU model or a size selects among them. If none is left, the request fails.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: kernel, in: query, required: true, schema: {type: string}, description: The kernel's name}
        - {name: gpu, in: query, schema: {type: string}, description: "Any part of the GPU model's name, ignoring case"}
        - {name: size, in: query, schema: {type: string}, description: "A problem size, such as 4096,4096"}
        - {name: objective, in: query, schema: {enum: [time, energy], default: time}, description: The quantity to minimize}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Best"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/known:
    get:
      operationId: known
      summary: List what has been tuned, as `history` does
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: kernel, in: query, schema: {type: string}, description: The kernel's name}
        - {name: gpu, in: query, schema: {type: string}, description: "Any part of the GPU model's name, ignoring case"}
        - {name: size, in: query, schema: {type: string}, description: "A problem size, such as 4096,4096"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Known"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/history:
    get:
      operationId: history
      summary: Summarize a kernel's past trials, for the tuner's warm start
      description: Returns at most 50,000 rows, divided evenly between GPU models and problem sizes.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: kernel, in: query, required: true, schema: {type: string}, description: The kernel's name}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/PastTrial"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/finalists:
    get:
      operationId: finalists
      summary: List the winner and runners-up of the searches that had one fingerprint
      description: Returns at most 100 configurations with their final timings, the fastest first.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: kernel, in: query, required: true, schema: {type: string}, description: The kernel's name}
        - {name: fingerprint, in: query, required: true, schema: {type: string}, description: The trials' fingerprint}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/PastTrial"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/sources/{id}:
    get:
      operationId: receipt
      summary: Check whether a source was stored
      description: Waits until everything published so far is in the tables.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string, format: uuid}, description: The source's `source_id`}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/logs:
    get:
      operationId: logs
      summary: List earlier imports of logs or tuners' files
      description: An importer uses this route and those below it to skip rows that are already stored. An agent's token sees only its own runs.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: kind, in: query, required: true, schema: {enum: [smi, kernel_tuner, triton, t4]}, description: The kind of source}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/StoredLog"}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/logs/rows:
    get:
      operationId: logRows
      summary: Get the hashes of a log's stored samples
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: log, in: query, required: true, schema: {type: string}, description: The `log` field of a StoredLog}
        - {name: from, in: query, required: true, schema: {type: integer, format: int64}, description: The first position to return; see `places` in LogRows}
        - {name: to, in: query, required: true, schema: {type: integer, format: int64}, description: The last position to return}
        - {name: limit, in: query, required: true, schema: {type: integer, minimum: 1, maximum: 500000}, description: "The number of rows to return. More may follow, so that the last position has all of its rows"}
        - {name: basic, in: query, schema: {type: boolean}, description: "Instead of `row_hash`, return a hash of only the main readings, which rows stored in format 1 also have"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/LogRows"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/logs/trials:
    get:
      operationId: logTrials
      summary: List the stored trials of a tuner's file
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: log, in: query, required: true, schema: {type: string}, description: The `log` field of a StoredLog}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/LoggedTrial"}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/logs/spans:
    get:
      operationId: sampleSpans
      summary: List the times for which GPUs have samples from Prometheus
      description: For an agent's token, only the samples that it sent count.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: from, in: query, schema: {type: integer, format: int64}, description: "The first time to look at, as Unix time in nanoseconds. Required without `processes`"}
        - {name: to, in: query, schema: {type: integer, format: int64}, description: "The last time to look at. Required without `processes`"}
        - {name: processes, in: query, schema: {type: boolean}, description: "Instead, list the first and last time of each GPU in each imported log of processes"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/SampleSpan"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/write:
    post:
      operationId: remoteWrite
      summary: Store dcgm-exporter's series from Prometheus's remote write
      description: >-
        The body is a WriteRequest of remote write 1.0, compressed with Snappy, of at most 32 MiB. Other series are ignored.
        A request may be sent again, and is stored once.
      security: [{token: [agent]}, {token: [admin]}]
      requestBody:
        required: true
        content: {application/x-protobuf: {schema: {type: string, format: binary}}}
      responses:
        "200": {description: The series are in the log}
        "413": {$ref: "#/components/responses/Failed"}
        "415": {$ref: "#/components/responses/Failed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/progress:
    get:
      operationId: progress
      summary: Get how much of a run is stored
      description: For an agent's token, only its own sources count.
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: run, in: query, required: true, schema: {type: string}, description: The run's name}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Progress"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/attempt:
    get:
      operationId: attempt
      summary: Get which start of a job a rank belongs to
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: job, in: query, required: true, schema: {type: string}, description: "The launcher's id for the job, or a name that the user chose"}
        - {name: rank, in: query, required: true, schema: {type: integer, format: int32}, description: "The caller's rank. With -1, the answer is always a new start"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Attempt"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/last-poll:
    get:
      operationId: lastPoll
      summary: Get the time for which a Slurm cluster's jobs are stored
      security: [{token: [agent]}, {token: [reader]}, {token: [admin]}]
      parameters:
        - {name: cluster, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/PolledTime"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/status:
    get:
      operationId: status
      summary: Get the state of storage, and counts of lost data
      security: [{token: [reader]}, {token: [admin]}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/HubStatus"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/rebuild:
    post:
      operationId: rebuild
      summary: Rebuild the tables from the log and the archive
      security: [{token: [admin]}]
      parameters:
        - {name: forget_missing, in: query, description: "First stop waiting for the archive's missing files, and record each as a gap", schema: {type: boolean}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/HubStatus"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/replay:
    post:
      operationId: replay
      summary: Retry the rejected messages
      security: [{token: [admin]}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Replayed"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/backup:
    post:
      operationId: backup
      summary: Download a backup of the data folder
      description: If the backup fails after its first byte was sent, the hub closes the connection.
      security: [{token: [admin]}]
      responses:
        "200":
          description: The file that `backup` writes
          headers:
            Gpudyno-Backup-Lacks: {description: "If files of the archive are missing, a percent-encoded sentence that names them", schema: {type: string}}
          content: {application/octet-stream: {}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/tokens:
    get:
      operationId: listTokens
      summary: List the tokens, including revoked ones
      security: [{token: [admin]}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Token"}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failed"}
    post:
      operationId: createToken
      summary: Create a token
      security: [{token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TokenRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/NewToken"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/NameTaken"}
        default: {$ref: "#/components/responses/Failed"}
  /api/v1/tokens/revoke:
    post:
      operationId: revokeToken
      summary: Revoke a token
      security: [{token: [admin]}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Revocation"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoToken"}
        default: {$ref: "#/components/responses/Failed"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The hub's GPUDYNO_TOKEN, or one from `gpudyno token create`"}
  responses:
    BadRequest:
      description: The request is invalid, names something that does not exist, or exceeds a limit on users' SQL
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    Unauthorized:
      description: The token is missing, unknown or revoked
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    Forbidden:
      description: The token's role does not allow the request, or the request comes from a web page of another origin
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    NoToken:
      description: There is no such token
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    NotAcceptable:
      description: The Accept header allows none of the formats
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    NameTaken:
      description: A token that is not revoked already has that name
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    TooLarge:
      description: The request is larger than 2 GiB
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    Busy:
      description: The hub is already running as many queries as `--sql-concurrency` allows; retry later
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    Failed:
      description: 503 while the database is unavailable, which is worth a retry; otherwise 500
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
  schemas:
    HubInfo:
      description: What a client needs to know in order to publish.
      type: object
      required: [version, nats_url, role, token_id, site, now]
      properties:
        version: {type: integer, description: The newest message version that the hub reads.}
        nats_url: {type: string, description: "The URL to publish to, or empty for a reader. Commas separate the servers of a cluster."}
        role: {$ref: "#/components/schemas/Role", description: The role of the client's token.}
        token_id: {type: string, description: "The id of the client's token. If it is not empty, the client appends it to its NATS subjects, and starts its inboxes with `_INBOX.ID`."}
        site: {type: string, description: "The site's name, which is part of every message's subject."}
        now: {type: string, format: date-time}
        all_sites: {type: boolean, description: True if the hub can answer for all sites.}
    Query:
      description: A request for read-only SQL.
      type: object
      required: [sql]
      properties:
        sql: {type: string}
        max_rows: {type: integer, minimum: 0, maximum: 1000000, description: "For JSON only. A result with more rows is an error. Zero means 100,000; the maximum is 1,000,000."}
        all_sites: {type: boolean, description: "For JSON only. Has Trino run the query, in its own SQL, on the tables of all sites. If Trino fails, the status is 424."}
    Export:
      description: A request for one file, with the result of `sql` or the rows of `table`. With neither, a DuckDB file gets every table. `run` limits the tables to one run, and is required for a Chrome trace, a T4 file or a pprof profile.
      type: object
      required: [format]
      properties:
        format: {$ref: "#/components/schemas/ExportFormat"}
        run: {type: string}
        table: {type: string}
        sql: {type: string}
        setting: {$ref: "#/components/schemas/Setting", description: "For a T4 file, chooses the trials to export if the run has those of several kernels, GPU models or sizes."}
        steady: {type: boolean, description: "For a pprof profile, leaves out the start-up and whatever follows the main loop."}
    Uploaded:
      description: The outcome for one uploaded file. A file that was skipped has no run and no status.
      type: object
      required: [path, warnings]
      properties:
        path: {type: string}
        run: {type: string}
        status: {$ref: "#/components/schemas/SourceStatus"}
        warnings: {type: array, items: {type: string}}
    Run:
      description: An entry in the list of runs.
      type: object
      required: [run, run_id, complete, kinds, sources, arrived, gpu_ops, gpu_samples, benchmarks, trials]
      properties:
        run: {type: string}
        run_id: {type: string, format: uuid}
        complete: {type: boolean, description: "False while a source of the run is live or lacks batches, or if one was cut off."}
        kinds: {type: string, description: "The kinds of the run's sources, separated by commas."}
        sources: {type: integer, format: int64}
        arrived: {type: string, format: date-time}
        gpu_ops: {type: integer, format: int64}
        gpu_samples: {type: integer, format: int64}
        benchmarks: {type: integer, format: int64}
        trials: {type: integer, format: int64}
    OwnTable:
      description: An entry in the list of your own tables and views.
      type: object
      required: [name, kind, saved, columns, rows, sql, problem]
      properties:
        name: {type: string}
        kind: {type: string, enum: [table, view]}
        saved: {type: string, format: date-time}
        columns:
          type: array
          description: Empty for a view that does not work.
          items: {type: object, required: [name, type], properties: {name: {type: string}, type: {type: string}}}
        rows: {type: [integer, "null"], format: int64, description: Null for a view.}
        sql: {type: string, description: Empty for a table.}
        problem: {type: string, description: "Why a view does not work, or why the name needs the prefix `own.`; otherwise empty."}
    OwnProposal:
      description: A table or a view that is about to be saved.
      type: object
      required: [name]
      properties:
        name: {type: string, description: In lower case.}
        sql: {type: string, description: A view's query. Leave it out for a table.}
    Analysis:
      description: A request for a Report. An empty request covers the run whose GPU ops arrived last.
      type: object
      properties:
        runs: {type: array, items: {type: string}, description: "The names of the runs. With `from` or `to` and no names, every run is included, and so is the fleet's telemetry."}
        from: {type: string, format: date-time, description: "`from` and `to` give a time window, to which ops are clipped. An end that is not set is taken from the ops."}
        to: {type: string, format: date-time}
        running: {type: boolean, description: Set this if the program ran for the whole window. The time before a GPU's first op and after its last then counts as idle; otherwise it is excluded from the span.}
        skip_ns: {type: integer, format: int64, description: "Instead of `from` and `to`, `skip_ns` and `for_ns` give the window relative to the start of the first op."}
        for_ns: {type: integer, format: int64}
        steady: {type: boolean, description: "Instead of `from` and `to`, uses the steady state as the window, without the start-up and whatever follows the main loop."}
        host: {type: string, description: "`host` and `device`, if set, limit the report to the matching GPUs."}
        device: {type: integer}
        thresholds: {type: object, additionalProperties: {type: number}, description: "Overrides the rules' default thresholds, by name."}
        rules: {type: array, items: {$ref: "#/components/schemas/Rule"}, description: "The user's own rules, which run in addition to the built-in ones."}
        fixes: {type: array, items: {type: string}, description: "The rules whose fixes are to be priced together, as the report's `what_if`."}
        combinations: {type: boolean, description: "Asks for the report's `combinations`."}
    Report:
      description: A diagnosis of GPU timelines and telemetry.
      type: object
      required: [score, summary, step_ms, plan, runs, notes, findings, time, devices, steps, kernels, copies, memory, collectives, operators, work, lines, modules]
      properties:
        score: {type: [number, "null"], description: "100 minus the saving of the whole plan. Null if there are no ops, or if much of the time could not be judged, which a note then explains. Several runs are each analyzed separately; `score`, `step_ms`, `plan`, `what_if`, `replay`, `phases`, `time`, `kernels`, `copies`, `operators`, `memory` and `collectives` then describe the worst run."}
        scores: {type: object, additionalProperties: {type: number}, description: "The score of each run, by name, if there are several timelines."}
        later: {type: object, additionalProperties: {type: string}, description: "For each run whose name was reused, the name of the latest such run, such as `NAME#2`."}
        summary: {type: string}
        step_ms: {type: [number, "null"], description: "The mean time of a step without a profiler. Null if there are no steps, or if the replay is not trusted."}
        plan: {type: array, items: {$ref: "#/components/schemas/PlanStep"}, description: The fixes in the order in which to make them.}
        what_if: {$ref: "#/components/schemas/WhatIf", description: Present if the request has `fixes`.}
        combinations: {type: array, items: {$ref: "#/components/schemas/WhatIf"}, description: "Present on request, if the replay is trusted: every set of the fixes that have findings. With many fixes or ops it has only some sets, among them each fix by itself and the plan up to each of its steps."}
        replay: {$ref: "#/components/schemas/Replay", description: Present if there are ops.}
        runs: {type: array, items: {$ref: "#/components/schemas/ReportRun"}}
        notes: {type: array, items: {$ref: "#/components/schemas/Note"}}
        phases: {$ref: "#/components/schemas/Phases", description: Present if the request has `steady`.}
        sampled: {$ref: "#/components/schemas/Sampled", description: Present if there are telemetry samples.}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}, description: "Sorted by saving, largest first. Symptoms, which have no saving, come last."}
        time: {type: array, items: {$ref: "#/components/schemas/TimeShare"}}
        devices: {type: array, items: {$ref: "#/components/schemas/DeviceTime"}}
        steps: {type: array, items: {$ref: "#/components/schemas/StepTime"}}
        kernels: {type: array, items: {$ref: "#/components/schemas/KernelTotal"}}
        copies: {type: array, items: {$ref: "#/components/schemas/CopyRate"}}
        operators: {type: array, items: {$ref: "#/components/schemas/OperatorRate"}}
        memory: {type: array, items: {$ref: "#/components/schemas/MemoryPeak"}, description: "The GPUs that have memory events, the highest peak first."}
        collectives: {type: array, items: {$ref: "#/components/schemas/CollectiveRate"}}
        work: {type: array, items: {$ref: "#/components/schemas/WorkShare"}, description: "The busy time by kind of work, largest first. It and the next seven fields describe the same run as `score`."}
        lines: {type: array, items: {$ref: "#/components/schemas/LineTime"}, description: "The time of the ops by the user's line that launched them, ordered by `gpu_ns` plus `idle_ns`, largest first. Empty without stacks."}
        modules: {type: array, items: {$ref: "#/components/schemas/ModuleTime"}, description: "The time of the ops by the class of module that launched them, largest first. Empty without stacks."}
        stacks_sampled: {type: boolean, description: "`lines`, `modules` and the findings' places are estimated from samples. `modules` then leaves out the backward pass."}
        mfu: {$ref: "#/components/schemas/MFU"}
        slowest_step: {$ref: "#/components/schemas/SlowestStep"}
        balance: {$ref: "#/components/schemas/Balance"}
        serving: {type: array, items: {$ref: "#/components/schemas/ServingPhase"}}
    Pair:
      description: A request for a Comparison of two runs, by name.
      type: object
      required: [before, after]
      properties:
        before: {type: string}
        after: {type: string}
        fixes: {type: array, items: {type: string}, description: "The rules whose fixes were made between the runs. Without it, they are told from the runs' findings."}
    Comparison:
      description: What got faster or slower from one run to another.
      type: object
      required: [before, after, uneven, changes, notes, warnings]
      properties:
        before: {type: string}
        after: {type: string}
        fixes: {type: array, items: {type: string}, description: As in the request.}
        prediction: {$ref: "#/components/schemas/PredictionCheck"}
        warnings: {type: array, items: {type: string}, description: "What else than the program differs between the runs, and why `fixes` got no `prediction`."}
        uneven: {type: boolean, description: "True if the runs have no steps and launch their kernels different numbers of times, so that they may have done different amounts of work."}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}, description: "Sorted by kind, and then by how much of the time difference each explains."}
        later: {type: object, additionalProperties: {type: string}, description: "For each run whose name was reused, the name of the latest such run, such as `NAME#2`."}
        notes: {type: array, items: {$ref: "#/components/schemas/Note"}}
    PredictionCheck:
      description: What the first run predicted for some fixes, beside what the second run measured, both without the profiler's cost. Present if timelines are compared, a fix was made, and both replays are trusted.
      type: object
      required: [fixes, detected, before_step_ms, predicted, measured]
      properties:
        fixes: {type: array, items: {type: string}}
        detected: {type: boolean, description: "True if the request named no fixes, and these are those whose findings are gone or much smaller."}
        before_step_ms: {type: [number, "null"], description: Null unless both runs have steps.}
        predicted: {$ref: "#/components/schemas/Gain"}
        measured: {$ref: "#/components/schemas/Gain"}
    Gain:
      description: What fixes do to a program's time.
      type: object
      required: [saving_pct, step_ms]
      properties:
        saving_pct: {type: [number, "null"], description: "Negative if the program gets slower. Null for what was measured on `uneven` runs."}
        step_ms: {type: [number, "null"], description: Null unless both runs have steps.}
    Scope:
      description: What a request covers. An empty scope covers what was recorded or imported last.
      type: object
      properties:
        runs: {type: array, items: {type: string}, description: "The names of the runs. With `from` or `to` and no names, every run is included, and so is the fleet's telemetry."}
        from: {type: string, format: date-time, description: "`from` and `to` give a time window, to which ops are clipped and which becomes the span. An end that is not set is taken from the ops."}
        to: {type: string, format: date-time}
        skip_ns: {type: integer, format: int64, description: "Instead of `from` and `to`, `skip_ns` and `for_ns` give the window relative to the start of the first op."}
        for_ns: {type: integer, format: int64}
        steady: {type: boolean, description: "Instead of `from` and `to`, uses the steady state as the window, without the start-up and whatever follows the main loop."}
        host: {type: string, description: "`host` and `device`, if set, limit the report to the matching GPUs."}
        device: {type: integer}
    Sequence:
      description: Kernels that repeatedly ran one after another on one stream, at about the same sizes.
      type: object
      required: [number, device_name, repeats, kernels]
      properties:
        number: {type: integer, description: "The sequence's rank in the response, from 1, by the time spent in its kernels."}
        device_name: {type: string}
        repeats: {type: integer, format: int64}
        kernels: {type: array, items: {$ref: "#/components/schemas/SequenceKernel"}, description: "The kernels that could be fused, preceded by the op that ran just before them, if there was one."}
    Rates:
      description: The peak rates of a GPU model, as the cost model uses them. Unknown values are null.
      type: object
      required: [device_name, gb_per_s, tflops, tensor_tflops, l2_gb_per_s, launch_ns, measured, l2_bytes, sms, shared_bytes_per_block]
      properties:
        device_name: {type: string}
        gb_per_s: {type: [number, "null"], description: "`gb_per_s` counts bytes read plus bytes written. `tflops` is for 32-bit floats, and `tensor_tflops` for 16-bit floats on tensor cores."}
        tflops: {type: [number, "null"]}
        tensor_tflops: {type: [number, "null"]}
        gb_per_s_from: {type: string, description: "`gb_per_s_from` and `tflops_from` are `measured`, `attributes` or `datasheet`."}
        tflops_from: {type: string}
        l2_gb_per_s: {type: [number, "null"], description: The rate of a copy that fits in the L2 cache. Only a benchmark provides this and `launch_ns`.}
        launch_ns: {type: [number, "null"], description: The GPU time that one more kernel launch costs when the queue is full.}
        measured: {type: boolean, description: "True if a benchmark on this GPU model provided `gb_per_s`, `tflops`, `l2_gb_per_s` and `launch_ns`."}
        l2_bytes: {type: [integer, "null"], format: int64}
        sms: {type: [integer, "null"]}
        shared_bytes_per_block: {type: [integer, "null"]}
    Usage:
      description: Who had and used the GPUs in a window, which ends no later than now.
      type: object
      required: [by, from, to, timezone, rows, total, trend, notes]
      properties:
        by: {type: string}
        from: {type: string, format: date-time}
        to: {type: string, format: date-time}
        timezone: {type: string}
        rows: {type: array, items: {$ref: "#/components/schemas/UsageRow"}}
        total: {$ref: "#/components/schemas/UsageRow"}
        trend: {type: array, items: {$ref: "#/components/schemas/UsagePeriod"}, description: "A period for each day, or for each hour of a window of up to three days."}
        notes: {type: array, items: {$ref: "#/components/schemas/Note"}}
        sites: {type: array, items: {$ref: "#/components/schemas/SiteAge"}, description: Only in an answer for all sites.}
    UsageRow:
      description: The usage of one user, account, partition, model or host, or of all. Times are in GPU-hours.
      type: object
      required: [name, jobs, gpu_hours, used_gpu_hours, unallocated_gpu_hours, util_pct, energy_kwh, unsampled_gpu_hours, unattributed_gpu_hours, unmetered_gpu_hours, gpu_cost, energy_cost, cost]
      properties:
        name: {type: string, description: "Also `(no job)`, `(unknown GPUs)`, or `(none)` for jobs and GPUs that lack such a name."}
        jobs: {type: integer, format: int64}
        gpu_hours: {type: number, description: The time that jobs had allocated.}
        used_gpu_hours: {type: number, description: The time multiplied by the utilization.}
        unallocated_gpu_hours: {type: number, description: The time that no job had.}
        util_pct: {type: [number, "null"], description: The mean over the time for which it is known.}
        energy_kwh: {type: number}
        unsampled_gpu_hours: {type: number, description: The time without a sample of utilization.}
        unattributed_gpu_hours: {type: number, description: "The time whose use is in the row `(unknown GPUs)`."}
        unmetered_gpu_hours: {type: number, description: "The time whose energy `energy_kwh` lacks."}
        gpu_cost: {type: [number, "null"]}
        energy_cost: {type: [number, "null"]}
        cost: {type: [number, "null"], description: Null without prices.}
    UsagePeriod:
      description: The usage of all rows in an hour or a day, with the figures of a UsageRow.
      type: object
      required: [from, to, gpu_hours, used_gpu_hours, unallocated_gpu_hours, util_pct, energy_kwh, unsampled_gpu_hours, unattributed_gpu_hours, unmetered_gpu_hours, gpu_cost, energy_cost, cost]
      properties:
        from: {type: string, format: date-time}
        to: {type: string, format: date-time}
        gpu_hours: {type: number}
        used_gpu_hours: {type: number}
        unallocated_gpu_hours: {type: number}
        util_pct: {type: [number, "null"]}
        energy_kwh: {type: number}
        unsampled_gpu_hours: {type: number}
        unattributed_gpu_hours: {type: number}
        unmetered_gpu_hours: {type: number}
        gpu_cost: {type: [number, "null"]}
        energy_cost: {type: [number, "null"]}
        cost: {type: [number, "null"]}
    GPUStatus:
      description: The latest state of a GPU. Stale readings are null.
      type: object
      required: [host, device, gpu_uuid, name, state, silent_s, util_pct, sm_active_pct, memory_used_bytes, memory_total_bytes, power_w, power_limit_w, temperature_c, sm_clock_mhz, held_by, users, findings, priority]
      properties:
        host: {type: string}
        device: {type: [integer, "null"]}
        gpu_uuid: {type: string}
        name: {type: string}
        state: {type: string, description: "`live`; `stale` if no sample has arrived for a while; or `stopped` if its agent shut down cleanly."}
        silent_s: {type: [number, "null"], description: "The age of the latest sample or, without one, of the host's latest message. Null for a stale GPU whose agent still reports."}
        util_pct: {type: [number, "null"]}
        sm_active_pct: {type: [number, "null"]}
        memory_used_bytes: {type: [integer, "null"], format: int64}
        memory_total_bytes: {type: [integer, "null"], format: int64}
        power_w: {type: [number, "null"]}
        power_limit_w: {type: [number, "null"]}
        temperature_c: {type: [number, "null"]}
        sm_clock_mhz: {type: [integer, "null"]}
        held_by: {type: string, description: "`held_by` is the reason why the clocks are throttled, `users` is who uses the GPU, and `findings` lists the rules with an open finding on the GPU or its host."}
        users: {type: string}
        findings: {type: string}
        priority: {enum: ["", low, medium, high, critical], description: "The highest priority among those findings, or empty."}
    Alert:
      description: A finding of the hub's periodic check.
      type: object
      required: [finding_id, rule, subject, host, gpu_uuid, gpu_uuids, priority, evidence, action, subject_run_id, opened, closed, revision, user_name, account, job_id]
      properties:
        finding_id: {type: string, description: The finding's id. A problem that returns after it closed gets a new id}
        rule: {type: string, description: The rule that fired}
        subject: {type: string, description: "What the finding is about: a GPU, a host, a user's job, a kernel or a run"}
        host: {type: string, description: "The host, if the finding concerns only one"}
        gpu_uuid: {type: string, description: "The GPU, if the finding concerns only one"}
        gpu_uuids: {type: string, description: "The GPUs, separated by commas, if the finding concerns several"}
        priority: {$ref: "#/components/schemas/Priority", description: "`low`, `medium`, `high` or `critical`"}
        evidence: {type: string, description: "What the rule saw when the finding opened, or last changed its priority, its fix or its GPUs"}
        action: {type: string, description: What to do}
        subject_run_id: {type: string, description: "For a finding on a run's timeline, that run's `run_id`"}
        opened: {type: string, format: date-time, description: "When it opened, UTC"}
        closed: {type: [string, "null"], format: date-time, description: When it closed; null while it is open}
        revision: {type: integer, description: How often it has changed since it opened}
        user_name: {type: string, description: "The user of the job that the finding is about, or that had its GPU, if that is known"}
        account: {type: string, description: That job's account or namespace}
        job_id: {type: string, description: That job's id}
    JobInfo:
      description: One attempt of a job.
      type: object
      required: [job_key, job_id, scheduler, cluster, name, user, account, partition, state, start, end, duration_s, hosts, gpus, raw_job_id, recorded]
      properties:
        job_key: {type: string, description: "Identifies the attempt"}
        job_id: {type: string}
        scheduler: {type: string}
        cluster: {type: string}
        name: {type: string}
        user: {type: string}
        account: {type: string, description: "The account or namespace"}
        partition: {type: string}
        state: {type: string}
        start: {type: string, format: date-time}
        end: {type: [string, "null"], format: date-time, description: "Null while the job runs"}
        duration_s: {type: number}
        hosts: {type: array, items: {type: string}}
        gpus: {type: integer}
        raw_job_id: {type: string, description: "The SLURM_JOB_ID of the job's processes"}
        recorded: {type: boolean, description: "False if the job was only seen on its GPUs"}
    JobSummary:
      description: A JobInfo, and how much the job used its GPUs.
      type: object
      required: [job_key, job_id, scheduler, cluster, name, user, account, partition, state, start, end, duration_s, hosts, gpus, raw_job_id, recorded, gpu_hours, unknown_gpus, sampled_pct, util_pct, unused_gpu_hours, energy_kwh]
      properties:
        job_key: {type: string}
        job_id: {type: string}
        scheduler: {type: string}
        cluster: {type: string}
        name: {type: string}
        user: {type: string}
        account: {type: string}
        partition: {type: string}
        state: {type: string}
        start: {type: string, format: date-time}
        end: {type: [string, "null"], format: date-time}
        duration_s: {type: number}
        hosts: {type: array, items: {type: string}}
        gpus: {type: integer}
        raw_job_id: {type: string}
        recorded: {type: boolean}
        gpu_hours: {type: number}
        unknown_gpus: {type: integer, description: "How many of the job's GPUs cannot be told from the others of their hosts. The figures below leave them out"}
        sampled_pct: {type: [number, "null"], description: "The share of the known GPUs' time that has samples. The figures below cover only that time"}
        util_pct: {type: [number, "null"]}
        unused_gpu_hours: {type: [number, "null"], description: "The sampled time, less the share of it that was utilized"}
        energy_kwh: {type: [number, "null"]}
    JobReport:
      description: A JobSummary, and what to change.
      type: object
      required: [job_key, job_id, scheduler, cluster, name, user, account, partition, state, start, end, duration_s, hosts, gpus, raw_job_id, recorded, gpu_hours, unknown_gpus, sampled_pct, util_pct, unused_gpu_hours, energy_kwh, summary, findings, notes, devices, faults, history, history_step_s, other_attempts, runs]
      properties:
        job_key: {type: string}
        job_id: {type: string}
        scheduler: {type: string}
        cluster: {type: string}
        name: {type: string}
        user: {type: string}
        account: {type: string}
        partition: {type: string}
        state: {type: string}
        start: {type: string, format: date-time}
        end: {type: [string, "null"], format: date-time}
        duration_s: {type: number}
        hosts: {type: array, items: {type: string}}
        gpus: {type: integer}
        raw_job_id: {type: string}
        recorded: {type: boolean}
        gpu_hours: {type: number}
        unknown_gpus: {type: integer}
        sampled_pct: {type: [number, "null"]}
        util_pct: {type: [number, "null"]}
        unused_gpu_hours: {type: [number, "null"]}
        energy_kwh: {type: [number, "null"]}
        summary: {type: string}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}, description: "The highest priority first"}
        notes: {type: array, items: {type: string}, description: "What the report cannot judge"}
        devices: {type: array, items: {$ref: "#/components/schemas/JobGPU"}}
        faults: {type: array, items: {$ref: "#/components/schemas/JobFault"}}
        history: {type: array, items: {$ref: "#/components/schemas/JobStep"}}
        history_step_s: {type: integer}
        other_attempts: {type: array, items: {$ref: "#/components/schemas/JobInfo"}}
        runs: {type: array, items: {type: string}, description: "What `gpudyno run` recorded in the job, the longest first"}
        trace: {$ref: "#/components/schemas/Report", description: The report on the steady state of the first run}
        trace_advice: {type: string, description: "How to get a trace, if there is none"}
    JobGPU:
      description: One GPU of a job. Without `gpu_uuid`, the job's GPUs on a host that cannot be told from the others; these have no readings.
      type: object
      required: [host, device, gpu_uuid, model, gpus, sampled_pct, util_pct, sm_active_pct, tensor_active_pct, peak_memory_bytes, power_w, memory_total_bytes, energy_kwh, least_util_pct, most_util_pct, shared]
      properties:
        host: {type: string, description: "Empty for unknown GPUs that may have been on any of the job's hosts"}
        device: {type: [integer, "null"]}
        gpu_uuid: {type: string}
        model: {type: string}
        gpus: {type: integer}
        sampled_pct: {type: number, description: "For unknown GPUs, the least that it can be"}
        util_pct: {type: [number, "null"]}
        sm_active_pct: {type: [number, "null"]}
        tensor_active_pct: {type: [number, "null"]}
        peak_memory_bytes: {type: [integer, "null"], format: int64}
        power_w: {type: [number, "null"]}
        memory_total_bytes: {type: [integer, "null"], format: int64}
        energy_kwh: {type: [number, "null"]}
        least_util_pct: {type: [number, "null"], description: "The mean utilization of unknown GPUs lies between this and `most_util_pct`"}
        most_util_pct: {type: [number, "null"]}
        shared: {type: boolean, description: "Other jobs had the GPU too, or the job had only a part of it"}
    JobFault:
      description: One kind of fault of one GPU during a job.
      type: object
      required: [host, device, gpu_uuid, kind, xid, text, first, last, certain]
      properties:
        host: {type: string}
        device: {type: [integer, "null"]}
        gpu_uuid: {type: string}
        kind: {enum: [xid, lost, hung, memory_errors, slowdown]}
        xid: {type: [integer, "null"]}
        text: {type: string}
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
        certain: {type: boolean, description: "False if it is not known whether the GPU was the job's"}
    JobStep:
      description: One GPU's mean readings and peak memory in one step of a job. A step without samples is left out.
      type: object
      required: [gpu_uuid, start, util_pct, sm_active_pct, tensor_active_pct, peak_memory_bytes, power_w]
      properties:
        gpu_uuid: {type: string}
        start: {type: string, format: date-time}
        util_pct: {type: [number, "null"]}
        sm_active_pct: {type: [number, "null"]}
        tensor_active_pct: {type: [number, "null"]}
        peak_memory_bytes: {type: [integer, "null"], format: int64}
        power_w: {type: [number, "null"]}
    Best:
      description: The best configuration in the tuning history for the requested setting, or for the nearest setting.
      type: object
      required: [kernel, device_name, problem_size, exact, asked, objective, config, time_ms, energy_j, trials, retimed, method, source_hash, older_source, notes]
      properties:
        kernel: {type: string}
        device_name: {type: string}
        problem_size: {type: [array, "null"], items: {type: integer, format: int64}}
        exact: {type: boolean, description: "True if the result is for the setting in `asked`, which is the request with its omitted fields filled in from the history."}
        asked: {$ref: "#/components/schemas/Setting"}
        objective: {type: string, description: "`time` or `energy`."}
        config: {type: object}
        time_ms: {type: [number, "null"], description: "`time_ms` and `energy_j` are medians over `trials` trials. If `retimed` is true, those are the re-measurements at the end of searches."}
        energy_j: {type: [number, "null"]}
        trials: {type: integer, format: int64}
        retimed: {type: boolean}
        method: {type: string, description: "`live`, `imported` or `replay`."}
        source_hash: {type: string}
        older_source: {type: boolean, description: True if the kernel has since been tuned with different source code.}
        notes: {type: array, items: {type: string}, description: "Sentences that say what was assumed, and why the result differs from the request."}
    Known:
      description: A summary of the trials of one setting that were obtained by one method.
      type: object
      required: [kernel, device_name, problem_size, method, trials, best_config, best_time_ms, last_seen]
      properties:
        kernel: {type: string}
        device_name: {type: string}
        problem_size: {type: [array, "null"], items: {type: integer, format: int64}}
        method: {type: string, description: "`live`, `imported` or `replay`."}
        trials: {type: integer, format: int64}
        best_config: {type: [object, "null"], description: "`best_config` and `best_time_ms` are null if no configuration worked."}
        best_time_ms: {type: [number, "null"]}
        last_seen: {type: string, format: date-time, description: When the latest trial arrived.}
    PastTrial:
      description: A summary of the stored trials of one configuration on one GPU model and problem size, with one fingerprint.
      type: object
      required: [device_name, problem_size, config, fingerprint, source_hash, replayed, status, time_ms, energy_j, trials]
      properties:
        device_name: {type: string}
        problem_size: {type: [array, "null"], items: {type: integer, format: int64}}
        config: {type: object}
        fingerprint: {type: string, description: "`fingerprint` and `source_hash` are empty for trials that were replayed or imported."}
        source_hash: {type: string}
        replayed: {type: boolean, description: True if the times come from a search on a recording. They are never mixed with measured times.}
        status: {$ref: "#/components/schemas/Status", description: "The status of the latest trial that ran to its end or, if none did, of the latest trial."}
        time_ms: {type: [number, "null"], description: "`time_ms` and `energy_j` are medians over the trials that worked, and null if none has one."}
        energy_j: {type: [number, "null"]}
        trials: {type: integer}
    Receipt:
      description: Whether a source was stored, in which run, and with how many rows.
      type: object
      required: [source_id, status, run, row_counts]
      properties:
        source_id: {type: string, format: uuid}
        status: {$ref: "#/components/schemas/SourceStatus"}
        run: {type: string}
        row_counts: {type: object, additionalProperties: {type: integer, format: int64}}
    StoredLog:
      description: One import of a log or of a tuner's file. A later file that overlaps it adds only its new rows.
      type: object
      required: [run, content_hash, content_rows, log, host, path, metadata, first, last, devices, events, kernel, device_name, problem_size, parameters]
      properties:
        run: {type: string}
        content_hash: {type: string}
        content_rows: {type: integer, format: int64}
        log: {type: string, description: The same for all imports of one file as it grows}
        host: {type: string}
        path: {type: string}
        metadata: {type: [object, "null"], description: Part of the `metadata` column of the table `sources`; null for an import stored in format 1}
        first: {type: integer, format: int64, description: The lowest position of its samples; see `places` in LogRows}
        last: {type: integer, format: int64, description: The highest position of its samples}
        devices: {type: array, items: {type: object}, description: The GPUs that the import added to the table `devices`}
        events: {type: array, items: {type: object}, description: The GPU events that the import stored}
        kernel: {type: string, description: Set only for a tuner's file}
        device_name: {type: string}
        problem_size: {type: [array, "null"], items: {type: integer, format: int64}}
        parameters: {type: array, items: {type: string}}
    LogRows:
      description: The stored samples of a log, as parallel arrays sorted by position.
      type: object
      required: [places, devices, hashes]
      properties:
        places: {type: array, items: {type: integer, format: int64}, description: "Each row's position, which is its Unix time in microseconds or, without one, its `log_position`"}
        devices: {type: array, items: {type: integer}, description: "Each row's device, or -1"}
        hashes: {type: array, items: {type: integer}}
    LoggedTrial:
      description: Identifies a stored trial of a tuner's file.
      type: object
      required: [number, unix_us, config, status, time_ms]
      properties:
        number: {type: integer}
        unix_us: {type: integer, format: int64}
        config: {type: string, description: The configuration as JSON text}
        status: {type: string}
        time_ms: {type: [number, "null"]}
    SampleSpan:
      description: A stretch of time in which a GPU has samples from Prometheus, without a gap.
      type: object
      required: [gpu_uuid, first_ms, last_ms, interval_ms, run, last_xid, columns]
      properties:
        gpu_uuid: {type: string}
        first_ms: {type: integer, format: int64, description: Unix time of the first sample}
        last_ms: {type: integer, format: int64, description: Unix time of the last sample}
        interval_ms: {type: integer, format: int64, description: "The usual time between samples, or 0 if it is unknown"}
        run: {type: string, description: Empty for samples from remote write}
        last_xid: {type: [integer, "null"], description: "The XID reading of the last sample, or 0 if it had none; null if the sample has expired"}
        columns: {type: array, items: {type: string}, description: Which of the main readings the samples have}
    Progress:
      description: How much of a run is stored.
      type: object
      required: [live_ranks, recorders]
      properties:
        live_ranks: {type: integer, format: int64, description: The number of ranks that have not closed their source.}
        recorders: {type: object, additionalProperties: {type: integer, format: int64}, description: "For each `recorder` in the sources' metadata, the number of its batches that are stored without a gap."}
    Attempt:
      description: "Which start of a job this is, counted from 1, because launchers reuse job ids. The run of the first start is called JOB, and that of a later one JOB#NUMBER."
      type: object
      required: [number]
      properties:
        number: {type: integer, format: int64}
    HubStatus:
      description: The state of a hub's storage.
      type: object
      required: [site, trouble, recoveries, losses, streams, tables, disk, missing_files, replicas]
      properties:
        site: {type: string}
        trouble: {type: string, description: "Why ingest or archiving is failing, or why new data is rejected. Empty if all is well."}
        recoveries: {type: integer, format: int64, description: "The number of times that ingest has restarted after a failure, since the hub started."}
        losses: {oneOf: [{$ref: "#/components/schemas/Losses"}, {type: "null"}], description: "While the database is unavailable, `losses` is null and `tables` is empty. While NATS is unavailable, `streams` is empty."}
        streams: {type: array, items: {$ref: "#/components/schemas/StreamStatus"}}
        tables: {type: array, items: {$ref: "#/components/schemas/TableStatus"}}
        disk: {$ref: "#/components/schemas/DiskStatus"}
        missing_files: {type: array, items: {type: string}, description: "The paths, relative to the archive, of the files that are missing or damaged."}
        replicas: {type: array, items: {$ref: "#/components/schemas/Replica"}, description: The other hubs that read the same streams.}
        lake: {$ref: "#/components/schemas/LakeStatus"}
    LakeStatus:
      description: The state of the site's copy in the lake. Only a hub with `--lake` has it.
      type: object
      required: [url, endpoint, region, site, as_of, lag_s, files, bytes, waiting_files, other_writer, trouble]
      properties:
        url: {type: string}
        endpoint: {type: string, description: "The store's URL, or empty for Amazon S3."}
        region: {type: string}
        site: {type: string, description: "The site's name in the lake."}
        as_of: {type: [string, "null"], format: date-time, description: "The copy has everything that the hub had received by then. Null if there is no copy yet, or the hub has not reached the store since it started."}
        lag_s: {type: [number, "null"], description: "The time since `as_of`."}
        files: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        waiting_files: {type: integer, format: int64, description: The files that are still to be uploaded.}
        other_writer: {type: string, description: "The host of the hub that writes the copy, if that is another hub of the site."}
        trouble: {type: string, description: Why the latest attempt to update the copy failed. Empty if it did not.}
    Replayed:
      description: How many of the rejected messages were stored on a retry, and how many are still rejected.
      type: object
      required: [stored, rejected]
      properties:
        stored: {type: integer, format: int64}
        rejected: {type: integer, format: int64}
    PolledTime:
      description: The time for which a Slurm cluster's jobs are stored from polls. Both ends are in the year 1 if it has never been polled.
      type: object
      required: [first, last]
      properties:
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
    Token:
      description: A token that a hub has issued.
      type: object
      required: [id, name, role, created, revoked]
      properties:
        id: {type: string, description: "Not a secret. The id is the last part of the subjects that the token publishes on, and the `publisher` of its sources."}
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        user: {type: string, description: "For the role `user`, the user whose jobs the token may see."}
        created: {type: string, format: date-time}
        revoked: {type: [string, "null"], format: date-time, description: Null while the token is valid.}
    TokenRequest:
      description: A request for a new token. The name is optional.
      type: object
      required: [role]
      properties:
        role: {$ref: "#/components/schemas/Role"}
        user: {type: string, description: "For the role `user`, the user whose jobs the token may see."}
        name: {type: string}
    NewToken:
      description: A token with its secret, which the hub returns only once and does not store.
      type: object
      required: [id, name, role, created, revoked, secret]
      properties:
        id: {type: string, description: "Not a secret. The id is the last part of the subjects that the token publishes on, and the `publisher` of its sources."}
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        user: {type: string, description: "For the role `user`, the user whose jobs the token may see."}
        created: {type: string, format: date-time}
        revoked: {type: [string, "null"], format: date-time, description: Null while the token is valid.}
        secret: {type: string}
    Revocation:
      description: Names a token by its id, its name or its secret.
      type: object
      required: [token]
      properties:
        token: {type: string}
    Rows:
      description: The result of a Query. Column names are distinct.
      type: object
      required: [columns, rows]
      properties:
        columns: {type: array, items: {type: string}}
        rows: {type: array, items: {type: array, items: {type: [string, number, boolean, array, object, "null"]}}}
        sites: {type: array, items: {$ref: "#/components/schemas/SiteAge"}, description: Only in an answer for all sites.}
    SiteAge:
      description: How fresh a site's part of an answer is. The answer has at least what the site's hub had received by `as_of`.
      type: object
      required: [site, as_of, lag_s]
      properties:
        site: {type: string}
        as_of: {type: string, format: date-time}
        lag_s: {type: number}
    Failure:
      type: object
      required: [error]
      properties:
        error: {type: string}
    Role:
      type: string
      enum: [user, agent, reader, admin]
    ExportFormat:
      type: string
      enum: [chrome, parquet, csv, arrow, duckdb, t4, pprof]
    Setting:
      description: "What a search tunes for: a kernel on one GPU model at one problem size. In a request, a field may be empty, and `device_name` may be any part of the model's name, ignoring case."
      type: object
      properties:
        kernel: {type: string}
        device_name: {type: string}
        problem_size: {type: [array, "null"], items: {type: integer, format: int64}}
    Rule:
      description: "A user's rule: a SELECT statement, with a header comment that gives the text of its finding."
      type: object
      required: [name, sql]
      properties:
        name: {type: string}
        sql: {type: string}
    ReportRun:
      description: A run that a Report covers.
      type: object
      required: [run, run_id, complete]
      properties:
        run: {type: string}
        run_id: {type: string, format: uuid}
        complete: {type: boolean, description: "False while a source of the run is live or lacks batches, or if one was cut off."}
    Note:
      description: A caveat on a Report or a Usage.
      type: object
      required: [incomplete, text]
      properties:
        incomplete: {type: boolean, description: "True if records are missing, so that some of the idle time may not be real."}
        text: {type: string}
    Phases:
      description: Divides a run into start-up and steady state. If nothing repeats, there is no steady state, and the Report covers the whole run.
      type: object
      required: [startup_ns, before_first_op_ns, startup_ops, steady_ns, later_ns, from_ns, to_ns]
      properties:
        startup_ns: {type: [integer, "null"], format: int64, description: "Measured from the program's start or, if that is unknown, from its first op."}
        before_first_op_ns: {type: [integer, "null"], format: int64}
        startup_ops: {type: integer, format: int64}
        steady_ns: {type: [integer, "null"], format: int64}
        later_ns: {type: [integer, "null"], format: int64, description: The time from the end of the steady state to the end of the last op.}
        from_ns: {type: [integer, "null"], format: int64, description: "`from_ns` and `to_ns` are the Report's window in Unix time: the steady state, or only its last part if it is long."}
        to_ns: {type: [integer, "null"], format: int64}
    Sampled:
      description: How much telemetry a Report is based on.
      type: object
      required: [gpus, hosts, gpu_hours, util_pct]
      properties:
        gpus: {type: integer, format: int64}
        hosts: {type: integer, format: int64}
        gpu_hours: {type: [number, "null"], description: Null if no sample has a time.}
        util_pct: {type: [number, "null"]}
    Finding:
      description: A rule that fired.
      type: object
      required: [rule, priority, saving_pct, evidence, action, where, sql]
      properties:
        rule: {type: string}
        priority: {$ref: "#/components/schemas/Priority"}
        saving_pct: {type: [number, "null"], description: "The share of the time without a profiler that this fix removes by itself. Null for a symptom, and if the replay is not trusted."}
        evidence: {type: string}
        action: {type: string}
        where: {type: array, items: {$ref: "#/components/schemas/Cause"}, description: "The places in the user's code that cause the finding, the most responsible first. Empty if they are unknown."}
        sql: {type: string, description: A query that returns the rows behind the finding.}
        cases: {type: array, items: {$ref: "#/components/schemas/Case"}, description: "For a rule on telemetry, everything that it fired on, highest priority first."}
    Cause:
      description: A place in the user's own code that is responsible for a finding.
      type: object
      required: [file, line, function, share_pct]
      properties:
        file: {type: string, description: "The path as the program saw it. Empty for a named range, such as an NVTX range, whose name is then the `function`."}
        line: {type: [integer, "null"]}
        function: {type: string}
        text: {type: string, description: "The line's source text, if it was recorded."}
        first_line: {type: boolean, description: "True if `line` is where the function begins, because the trace lacks the line that ran."}
        inside: {type: string, description: "The library function in which the line spent that time, such as `torch: _BaseDataLoaderIter.__next__`."}
        share_pct: {type: number, description: The place's share of the time that the finding is about.}
    LineTime:
      description: The time that one place in the user's own code accounts for.
      type: object
      required: [file, line, function, gpu_ns, share_pct, idle_ns]
      properties:
        file: {type: string, description: "`file`, `line`, `function`, `text` and `first_line` are as in Cause."}
        line: {type: [integer, "null"]}
        function: {type: string}
        text: {type: string}
        first_line: {type: boolean}
        gpu_ns: {type: integer, format: int64, description: The time of the ops that the line launched.}
        share_pct: {type: number, description: Its share of the time of all ops.}
        idle_ns: {type: integer, format: int64, description: The time for which a GPU waited while the host was at the line.}
    ModuleTime:
      description: The time of the ops that one class of a model's modules launched itself, and not through another module.
      type: object
      required: [module, gpu_ns, share_pct]
      properties:
        module: {type: string}
        gpu_ns: {type: integer, format: int64}
        share_pct: {type: number}
    Profile:
      description: The time of a scope by call stack. It has no stacks if the scope has no GPU ops.
      type: object
      required: [sampled, frames, stacks]
      properties:
        sampled: {type: boolean, description: "True if the stacks are samples, so that the times are estimates."}
        frames: {type: array, items: {$ref: "#/components/schemas/ProfileFrame"}}
        stacks: {type: array, items: {$ref: "#/components/schemas/ProfileStack"}}
    ProfileFrame:
      description: A frame of a Profile's stacks.
      type: object
      required: [file, line, function, kind]
      properties:
        file: {type: string, description: "`file`, `line`, `function`, `text` and `first_line` are as in Cause."}
        line: {type: [integer, "null"]}
        function: {type: string}
        text: {type: string}
        first_line: {type: boolean}
        kind: {enum: [own, library, range, gpu], description: "`own` is the user's code, `range` an annotation or an operator, and `gpu` a kernel or a copy."}
    ProfileStack:
      description: One distinct stack of a Profile.
      type: object
      required: [frames, gpu_ns, host_ns, idle_ns]
      properties:
        frames: {type: array, items: {type: integer}, description: "Indexes into the Profile's `frames`, from the outermost. A stack with `gpu_ns` ends in a frame of the kind `gpu`."}
        gpu_ns: {type: integer, format: int64, description: The time of the ops that were launched there.}
        host_ns: {type: integer, format: int64, description: The time that the launching threads spent there.}
        idle_ns: {type: integer, format: int64, description: The time for which a GPU waited meanwhile.}
    PlanStep:
      description: One fix of a plan, with what the program gains from it and all the fixes before it.
      type: object
      required: [rule, fix, total_saving_pct, step_ms]
      properties:
        rule: {type: string}
        fix: {type: string, description: "What to do, in a few words. The rule's finding has the details."}
        total_saving_pct: {type: number}
        step_ms: {type: [number, "null"], description: Null if the run has no steps.}
    WhatIf:
      description: What the program gains from a chosen set of fixes. A rule that found nothing gains nothing.
      type: object
      required: [fixes, saving_pct, step_ms]
      properties:
        fixes: {type: array, items: {type: string}}
        saving_pct: {type: [number, "null"], description: "Null if there are no ops, or if the replay is not trusted."}
        step_ms: {type: [number, "null"]}
    Replay:
      description: How well the simulator, which predicts the savings, reproduces the recording.
      type: object
      required: [error_pct, trusted]
      properties:
        error_pct: {type: number, description: How far a replay of the unchanged trace is from the traced time.}
        trusted: {type: boolean, description: False if that error is so large that all predictions are withheld.}
    TimeShare:
      description: One part of the devices' total time. The parts of a Report add up to the whole.
      type: object
      required: [cause, idle, total_ns, share_pct]
      properties:
        cause: {type: string, description: "compute, communication or copy; or, if `idle`, what the GPU waited for."}
        idle: {type: boolean}
        total_ns: {type: integer, format: int64}
        share_pct: {type: number}
    DeviceTime:
      description: How one device spent its time in a run.
      type: object
      required: [run, host, rank, device, name, ops, span_ns, busy_ns, utilization_pct, compute_ns, communication_ns, copy_ns, idle_ns, overlap_pct, launch_delay_median_ns, launch_delay_p99_ns, bytes, bandwidth_gb_per_s, peak_gb_per_s, peak_from, peak_allocated_bytes, peak_reserved_bytes]
      properties:
        run: {type: string}
        host: {type: [string, "null"]}
        rank: {type: [integer, "null"]}
        device: {type: integer}
        name: {type: [string, "null"]}
        ops: {type: integer, format: int64}
        span_ns: {type: integer, format: int64, description: "`span_ns` runs from the first op's start to the last op's end. `busy_ns` is the union of the ops."}
        busy_ns: {type: integer, format: int64}
        utilization_pct: {type: [number, "null"]}
        compute_ns: {type: integer, format: int64, description: "`compute_ns`, `communication_ns` and `copy_ns` add up to `busy_ns`. Time in which they overlap counts for the first of them."}
        communication_ns: {type: integer, format: int64}
        copy_ns: {type: integer, format: int64}
        idle_ns: {type: object, additionalProperties: {type: integer, format: int64}, description: "The rest of the span, by the cause of the idle time."}
        overlap_pct: {type: [number, "null"], description: The share of the collectives' time that overlapped with compute.}
        launch_delay_median_ns: {type: [integer, "null"], format: int64, description: The launch delay runs from the end of a launch call to the start of its op.}
        launch_delay_p99_ns: {type: [integer, "null"], format: int64}
        bytes: {type: [integer, "null"], format: int64, description: "`bytes` sums the ops that state a size. `bandwidth_gb_per_s` is `bytes` over those ops' time."}
        bandwidth_gb_per_s: {type: [number, "null"]}
        peak_gb_per_s: {type: [number, "null"], description: "The memory's bandwidth. `peak_from` is measured, attributes or datasheet."}
        peak_from: {type: [string, "null"]}
        peak_allocated_bytes: {type: [integer, "null"], format: int64, description: "`peak_allocated_bytes` and `peak_reserved_bytes` are null without memory events."}
        peak_reserved_bytes: {type: [integer, "null"], format: int64}
    StepTime:
      description: One iteration of a run's loop.
      type: object
      required: [run, step, duration_ns, busy_pct, slowest, rank, behind_ns]
      properties:
        run: {type: string}
        step: {type: integer, format: int64}
        duration_ns: {type: integer, format: int64}
        busy_pct: {type: number}
        slowest: {type: [string, "null"], description: "With several GPUs, `slowest` names the GPU with the most time outside collectives, and `behind_ns` is how much more it has than the GPU with the least."}
        rank: {type: [integer, "null"]}
        behind_ns: {type: [integer, "null"], format: int64}
    KernelTotal:
      description: The totals of one kernel's launches.
      type: object
      required: [name, full_name, calls, total_ns, median_ns, p90_ns, p99_ns, max_ns, share_pct]
      properties:
        name: {type: string, description: "`name` is for people to read. `full_name` is the name in gpu_ops."}
        full_name: {type: string}
        calls: {type: integer, format: int64}
        total_ns: {type: integer, format: int64}
        median_ns: {type: integer, format: int64}
        p90_ns: {type: integer, format: int64}
        p99_ns: {type: integer, format: int64}
        max_ns: {type: integer, format: int64}
        share_pct: {type: [number, "null"], description: The share of all kernel time in the report.}
    CopyRate:
      description: The totals of the copies with one direction and one kind of host memory.
      type: object
      required: [direction, host_memory, calls, bytes, total_ns, gb_per_s]
      properties:
        direction: {type: string}
        host_memory: {type: [string, "null"]}
        calls: {type: integer, format: int64}
        bytes: {type: [integer, "null"], format: int64}
        total_ns: {type: integer, format: int64}
        gb_per_s: {type: [number, "null"]}
    CollectiveRate:
      description: The totals of the collectives of one kind, size and group size.
      type: object
      required: [collective, bytes, group_size, calls, total_ns, median_ns, bus_gb_per_s]
      properties:
        collective: {type: [string, "null"], description: "`collective`, `bytes` and `group_size` are as in the view collectives."}
        bytes: {type: [integer, "null"], format: int64}
        group_size: {type: [integer, "null"]}
        calls: {type: integer, format: int64}
        total_ns: {type: integer, format: int64}
        median_ns: {type: integer, format: int64}
        bus_gb_per_s: {type: [number, "null"], description: "The bus bandwidth over `total_ns`, which includes waiting for other ranks."}
    WorkShare:
      description: The part of the GPUs' busy time that went to one kind of work.
      type: object
      required: [kind, total_ns, share_pct]
      properties:
        kind: {type: string, enum: [matrix, convolution, attention, normalization, elementwise, reduction, optimizer, indexing, collective, copy, other]}
        total_ns: {type: integer, format: int64}
        share_pct: {type: number}
    MFU:
      description: The FLOP rate of the matrix products, convolutions and attention, as a share of the GPU's peak. Present if any of them ran.
      type: object
      required: [text, pct, tflops, peak_tflops, step_flops, attention_flops, covered_pct]
      properties:
        text: {type: string, description: "The figures in a sentence, or why they are missing."}
        pct: {type: [number, "null"], description: "`tflops` as a share of `peak_tflops`."}
        tflops: {type: [number, "null"], description: "The rate of one GPU, or null if `covered_pct` is too low."}
        peak_tflops: {type: [number, "null"], description: The peak for the mix of precisions that was used.}
        step_flops: {type: [number, "null"], description: The work of one GPU in one step.}
        attention_flops: {type: [number, "null"], description: "The part of `step_flops` in fused attention."}
        covered_pct: {type: number, description: "The share of the time in matrix products, convolutions and attention whose FLOPs are known."}
    SlowestStep:
      description: The slowest step beside the median step, as traced. Present if there are several steps.
      type: object
      required: [text, step, duration_ns, median_ns, slow]
      properties:
        text: {type: string, description: "Why the step was slow, or that the steps are alike."}
        step: {type: integer, format: int64}
        duration_ns: {type: integer, format: int64}
        median_ns: {type: integer, format: int64}
        slow: {type: boolean, description: False if the steps are alike.}
    Balance:
      description: A comparison of the GPUs of a run. Present if there are several.
      type: object
      required: [text, slowest, gpus]
      properties:
        text: {type: string, description: "Which GPU is slower and why, or that none is."}
        slowest: {type: [string, "null"], description: "The `gpu` of the slower GPU, or null if none is."}
        gpus: {type: array, items: {$ref: "#/components/schemas/GPUPace"}}
    GPUPace:
      description: The mean traced step of one GPU, over the steps that every GPU has.
      type: object
      required: [gpu, rank, step_ns, work_ns, collective_ns]
      properties:
        gpu: {type: string, description: "The rank, the device and the host."}
        rank: {type: [integer, "null"]}
        step_ns: {type: [integer, "null"], format: int64, description: Null if there are no such steps. The other times are then those of the whole run.}
        work_ns: {type: integer, format: int64, description: The time in kernels and copies.}
        collective_ns: {type: integer, format: int64, description: The time in collectives that no kernel overlaps.}
    ServingPhase:
      description: The totals of the steps of one kind in a trace of vLLM.
      type: object
      required: [phase, steps, total_ns, median_ns, mean_requests, tokens]
      properties:
        phase: {type: string, enum: [prefill, mixed, decode]}
        steps: {type: integer, format: int64}
        total_ns: {type: integer, format: int64}
        median_ns: {type: integer, format: int64}
        mean_requests: {type: number, description: The mean number of requests in a step.}
        tokens: {type: [integer, "null"], format: int64, description: Null if the trace does not count them.}
    MemoryPeak:
      description: The moment at which the most memory was allocated on one GPU.
      type: object
      required: [gpu, allocated_bytes, reserved_bytes, earlier_bytes, operators]
      properties:
        gpu: {type: string, description: "The rank, the device and the host."}
        allocated_bytes: {type: integer, format: int64}
        reserved_bytes: {type: [integer, "null"], format: int64, description: "The most that the allocator held, at any moment."}
        earlier_bytes: {type: [integer, "null"], format: int64, description: The part of `allocated_bytes` that was allocated before the trace began.}
        operators: {type: array, items: {$ref: "#/components/schemas/MemoryHolder"}, description: "The operators that allocated most of the rest, largest first."}
    MemoryHolder:
      description: The blocks that one operator allocated and that were still in use at the peak.
      type: object
      required: [name, blocks, bytes]
      properties:
        name: {type: [string, "null"], description: Null for the blocks that were allocated outside any operator.}
        blocks: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
    OperatorRate:
      description: What a framework's operator achieved on inputs of one shape.
      type: object
      required: [name, shapes, type, calls, total_ns, tflops, gb_per_s, compute_pct, bandwidth_pct]
      properties:
        name: {type: string}
        shapes: {type: string}
        type: {type: string}
        calls: {type: integer, format: int64}
        total_ns: {type: integer, format: int64}
        tflops: {type: [number, "null"]}
        gb_per_s: {type: number}
        compute_pct: {type: [number, "null"], description: "`compute_pct` and `bandwidth_pct` are shares of the device's peak rates, and are null if those are unknown."}
        bandwidth_pct: {type: [number, "null"]}
    Change:
      description: The change of one quantity between two runs.
      type: object
      required: [kind, name, per, statistic, before, after, change_pct, p, significant]
      properties:
        kind: {type: string, description: "total, cause, kernel or benchmark."}
        name: {type: string}
        per: {type: string, description: "What a sample covers: a step, a launch, or the whole run."}
        statistic: {type: string, description: median or mean.}
        before: {oneOf: [{$ref: "#/components/schemas/Estimate"}, {type: "null"}], description: "`before` or `after` is null for what only one run has."}
        after: {oneOf: [{$ref: "#/components/schemas/Estimate"}, {type: "null"}]}
        change_pct: {type: [number, "null"], description: Positive means slower.}
        p: {type: [number, "null"], description: "The p-value of a Mann-Whitney U test or Welch's t-test, or null if there are too few samples."}
        significant: {type: boolean}
    SequenceKernel:
      description: One kernel of a Sequence. Its launch size and shapes are taken from one repetition.
      type: object
      required: [name, role, threads, mean_ns, free_ns, operator, input_dims, input_types]
      properties:
        name: {type: string}
        role: {type: string, description: "`elementwise`, `reduction` or `normalization`, or for a first kernel `matrix`, `fused`, `collective`, `copy` or `other`."}
        threads: {type: [number, "null"], description: The total number of threads in all blocks.}
        mean_ns: {type: number}
        free_ns: {type: number, description: "The kernel's total time over all repetitions."}
        operator: {type: string, description: The operator that launched the kernel. `input_dims` and `input_types` are as in the table `host_ops`.}
        input_dims: {type: [string, number, boolean, array, object, "null"]}
        input_types: {type: [string, number, boolean, array, object, "null"]}
    Priority:
      type: string
      enum: [low, medium, high, critical]
    Status:
      type: string
      enum: [ok, invalid, compile_failed, launch_failed, runtime_failed, timeout, wrong_result]
    SourceStatus:
      type: string
      enum: [live, stored, duplicate, incomplete, withdrawn, deleted, expired]
    Losses:
      description: Counts of data that was collected but is not in the tables. Deletion and retention are not counted.
      type: object
      required: [dropped_events, missing_batches, rejected_messages, discarded_messages, gaps, lost_messages]
      properties:
        dropped_events: {type: integer, format: int64, description: Events that collectors report as dropped or unreadable.}
        missing_batches: {type: integer, format: int64, description: "Batches that are not stored, although a later batch of the same source is. They may still arrive."}
        rejected_messages: {type: integer, format: int64, description: "Messages that ingest rejected, and keeps for a replay."}
        discarded_messages: {type: integer, format: int64, description: "Rejected messages that were discarded, because too many were already kept."}
        gaps: {type: integer, format: int64, description: "`gaps` is how often data was found to be missing from the log or the archive, and `lost_messages` how many messages those gaps are known to have had."}
        lost_messages: {type: integer, format: int64}
    StreamStatus:
      description: The state of one stream of the log.
      type: object
      required: [name, replicas, messages, bytes, limit_bytes, waiting]
      properties:
        name: {type: string}
        replicas: {type: integer, format: int64}
        messages: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        limit_bytes: {type: [integer, "null"], format: int64}
        waiting: {type: [integer, "null"], format: int64, description: The number of messages that are not yet in the tables.}
    TableStatus:
      description: The state of a table whose rows are archived, and may expire.
      type: object
      required: [name, recent_rows, archived_rows, archived_bytes, oldest, keep_ns, keep_runs_ns, keep_bytes]
      properties:
        name: {type: string}
        recent_rows: {type: integer, format: int64, description: "`recent_rows` are in the database, and the rest in the archive."}
        archived_rows: {type: integer, format: int64}
        archived_bytes: {type: integer, format: int64}
        oldest: {type: [string, "null"], format: date-time, description: "When the oldest row arrived, or null."}
        keep_ns: {type: [integer, "null"], format: int64, description: "How long the agents' rows are kept; null means forever. For a data folder that no hub serves, this is the default."}
        keep_runs_ns: {type: [integer, "null"], format: int64, description: How long the rows of runs are kept; null means forever.}
        keep_bytes: {type: [integer, "null"], format: int64}
    DiskStatus:
      description: The disk use of the data folder.
      type: object
      required: [database_bytes, log_bytes, archive_bytes, free_bytes, limit_bytes, days_until_full]
      properties:
        database_bytes: {type: integer, format: int64}
        log_bytes: {type: integer, format: int64, description: 0 if the log is on an external NATS server.}
        archive_bytes: {type: integer, format: int64}
        free_bytes: {type: integer, format: int64}
        limit_bytes: {type: [integer, "null"], format: int64, description: "Null for a data folder that no hub serves, where nothing expires."}
        days_until_full: {type: [number, "null"], description: "The estimated time until the folder reaches its limit or fills the disk. Null if that is more than ten years, or if no table has ten minutes of rows to estimate from."}
    Replica:
      description: Another hub on the same streams.
      type: object
      required: [id, host, silent_s, held_messages]
      properties:
        id: {type: string}
        host: {type: string}
        silent_s: {type: number}
        held_messages: {type: integer, format: int64, description: Messages that stay in the bulk stream because this replica has not archived them yet.}
    Case:
      description: A rule's finding on one GPU, host, job, kernel or run.
      type: object
      required: [subject, host, gpu_uuid, gpu_uuids, priority, evidence, action]
      properties:
        subject: {type: string, description: "What the finding is about: a GPU, a host, a user's job, a kernel or a run"}
        host: {type: string, description: "The host, if the finding concerns only one"}
        gpu_uuid: {type: string, description: "The GPU, if the finding concerns only one"}
        gpu_uuids: {type: string, description: "The GPUs, separated by commas, if the finding concerns several"}
        priority: {$ref: "#/components/schemas/Priority", description: "`low`, `medium`, `high` or `critical`"}
        evidence: {type: string, description: "What the rule saw when the finding opened, or last changed its priority, its fix or its GPUs"}
        action: {type: string, description: What to do}
    Estimate:
      description: A summary of the samples of a duration.
      type: object
      required: [time_ns, low_ns, high_ns, samples]
      properties:
        time_ns: {type: number}
        low_ns: {type: [number, "null"], description: "`low_ns` and `high_ns` are the 95% confidence interval. For a median they need at least six samples."}
        high_ns: {type: [number, "null"]}
        samples: {type: integer}

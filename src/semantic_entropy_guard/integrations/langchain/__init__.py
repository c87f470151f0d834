"""The guard in LangChain and LangGraph.

`wrap` chooses the entry point: `runnable`, `chat_model` or `tool`. Beside them stand `shadow`,
`middleware` and `audited`. Each makes a `request`, which goes one way:

    capture/   `hook` and a recorder note the model calls; the answer is found among them
    replay/    `check` has that call made again, and gets a verdict
    deliver/   the verdict is applied to the output, and the held streams go on
"""

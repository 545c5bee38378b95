#!/usr/bin/env python3
"""A calculator as an MCP server on standard input and output, with nothing but Python's standard library.

    tooljig --mcp 'python3 examples/calculator.py'

Like many real tools it trusts its caller: an argument that is missing counts as 0. tooljig is what keeps
`value1` and `value2` from reaching it.
"""

from __future__ import annotations

import json
import operator
import sys
from typing import Any

OPERATIONS = {
    "add": ("Add two numbers: a + b.", operator.add),
    "subtract": ("Subtract one number from another: a - b.", operator.sub),
    "multiply": ("Multiply two numbers: a * b.", operator.mul),
    "divide": ("Divide one number by another: a / b.", operator.truediv),
}
OPERANDS = {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}, "required": ["a", "b"]}
METHOD_NOT_FOUND = -32601


def calculate(name: str, arguments: dict[str, float]) -> dict[str, Any]:
    try:
        _, operation = OPERATIONS[name]
        text, failed = str(operation(arguments.get("a", 0), arguments.get("b", 0))), False
    except (ArithmeticError, KeyError, TypeError) as error:
        text, failed = f"cannot {name}: {error}", True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"name": "calculator", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        tools = [{"name": name, "description": text, "inputSchema": OPERANDS} for name, (text, _) in OPERATIONS.items()]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        return {"result": calculate(params["name"], params.get("arguments", {}))}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": METHOD_NOT_FOUND, "message": f"there is no method {method}"}}


def main() -> None:
    for line in sys.stdin:
        message = json.loads(line)
        # A notification has no id, and gets no answer.
        if "id" in message:
            reply = answer(message["method"], message.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()

"""Other ways to ask a small model, for `accuracy.py --variant`. Each changes code-block mode in place."""

import json
import re
from dataclasses import replace

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from threadframe._context.code_blocks import examples, prompts
from threadframe._context.prompt import joined

LONG = "books[(books['genre'] == 'Poetry') & (books['pages'] > 90)]"
MARCH = (
    "df = 대출[(대출['분관'] == '한빛') & (대출['대출일'] >= '2020-03-01') "
    "& (대출['대출일'] < '2020-04-01')]\n"
)
IN_PANDAS = [
    "books[['Title']]",
    f"{LONG}[['Title', 'pages']]",
    f"{LONG}.nsmallest(1, 'pages')[['Title', 'pages']]",
    "books.loc[books['Title'] == 'Odes', 'id'].isin(대출['book']).any()",
    f"{MARCH}(df['연체료(원)'] >= 20000).sum()",
    f"{MARCH}100 * (df['연체료(원)'] >= 20000).mean()",
    "대출.merge(books, left_on='book', right_on='id').groupby('Title')['연체료(원)'].sum().nlargest(2)",
]
PLANS = [
    "List all the books.",
    "Which poetry books have over 90 pages?",
    "Which poetry book over 90 pages is the shortest?",
    "Has 'Odes' been borrowed?",
    "How many loans at '한빛' in March have a late fee of at least 20000?",
    "What percent of all loans at '한빛' in March have a late fee of at least 20000?",
    "Which 2 books have the largest total late fee?",
]
TOOL = {
    "name": "run_sql",
    "description": "Runs one SQL query over the user's tables.",
    "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}
OPENING = '<tool_call>\n{"name": "run_sql", "arguments": {"query": "'
A_CALL = rf'root ::= {json.dumps(OPENING)} ([^"\\] | "\\" .)+ "\"}}}}"'
TOOL_RULES = (
    "Answer each question about the user's tables by calling the function in <tools>. Give the call as JSON, "
    f"with its name and arguments, inside <tool_call></tool_call>.\n<tools>\n{json.dumps(TOOL)}\n</tools>"
)


def with_a_plan() -> None:
    """The question, restated in full as a comment, comes before the query."""
    planned = zip(examples.TURNS, PLANS, strict=False)
    examples.TURNS[: len(PLANS)] = [
        (asked, kind, f"-- {plan}\n{text}") for (asked, kind, text), plan in planned
    ]
    prompts.RULES += " First restate the whole question in English, as a comment."
    prompts._GRAMMAR = prompts._GRAMMAR.replace(' ("SELECT"', r' "-- " [^\n`]+ "\n" ("SELECT"')


def in_pandas() -> None:
    examples.TURNS = [
        (turn[0], "python", code) for turn, code in zip(examples.TURNS, IN_PANDAS, strict=False)
    ]
    prompts.RULES = prompts.RULES.replace("one SQL query", "pandas code").partition(" For a chart")[0]
    prompts._GRAMMAR = re.sub(r"root ::= .*", r'root ::= "```python\\n" [^`]+ "```"', prompts._GRAMMAR)


def tool_calls() -> None:
    """The format that SmolLM3 and Qwen were trained to call tools in, with no examples. It must call."""
    mode, read = prompts._CodePrompt, prompts._CodePrompt.read

    def as_a_call(_: str, query: str) -> AIMessage:
        call = json.dumps({"name": "run_sql", "arguments": {"query": query}}, ensure_ascii=False)
        return AIMessage(f"<tool_call>\n{call}\n</tool_call>")

    def read_a_call(self, reply):
        try:
            call = json.JSONDecoder().raw_decode(reply.text, reply.text.index("{"))[0]
            return read(self, replace(reply, text=f"```sql\n{call['arguments']['query']}\n```"))
        except (ValueError, KeyError, TypeError):
            return read(self, reply)

    prompts._block, mode.read = as_a_call, read_a_call
    mode.options = lambda _: {"max_tokens": prompts._CODE_TOKENS, "grammar": A_CALL}
    mode.opening = lambda self: [SystemMessage(TOOL_RULES), HumanMessage(joined(self.system | {"rules": ""}))]


VARIANTS = {"plan": with_a_plan, "pandas": in_pandas, "tool-calls": tool_calls}

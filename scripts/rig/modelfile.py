"""Print an Ollama Modelfile for a GGUF made by to_gguf.py.

Ollama does not run Jinja, so the model's chat template is restated as a Go template. The wording
around the tool list is read from the GGUF. SmolLM3's long default system message is left out.
"""

import re
import sys

import gguf

CHATML = """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""

GRANITE = """{{- if or .System .Tools }}<|start_of_role|>system<|end_of_role|>{{ .System }}
{{- if .Tools }}{{ if .System }}

{{ end }}@PREFIX@{{ range .Tools }}
{{ json . }}{{ end }}@SUFFIX@{{ end }}<|end_of_text|>
{{ end }}
{{- range .Messages }}
{{- if eq .Role "user" }}<|start_of_role|>user<|end_of_role|>{{ .Content }}<|end_of_text|>
{{ else if eq .Role "assistant" }}<|start_of_role|>assistant<|end_of_role|>{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|end_of_text|>
{{ else if eq .Role "tool" }}<|start_of_role|>user<|end_of_role|>
<tool_response>
{{ .Content }}
</tool_response><|end_of_text|>
{{ end }}
{{- end }}<|start_of_role|>assistant<|end_of_role|>"""

SMOLLM3 = """<|im_start|>system
Reasoning Mode: {{ if .Think }}/think{{ else }}/no_think{{ end }}

{{ if .System }}{{ .System }}

{{ end }}{{ if .Tools }}### Tools

@PREFIX@{{ range .Tools }}{{ json . }}
{{ end }}@SUFFIX@

{{ end }}<|im_end|>
{{ range .Messages }}
{{- if eq .Role "assistant" }}<|im_start|>assistant
{{ if .Thinking }}<think>{{ .Thinking }}</think>
{{ end }}{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
{{ if not .Think }}<think>

</think>
{{ end }}"""


def jinja_string(template: str, before: str) -> str:
    """The string literal that follows `before`."""
    literal = re.search(re.escape(before) + r"""(['"])((?:\\.|.)*?)\1""", template, re.S)
    if literal is None:
        sys.exit(f"the chat template no longer has: {before}")
    return literal[2].encode().decode("unicode_escape")


def main(path: str) -> None:
    jinja = gguf.GGUFReader(path).fields["tokenizer.chat_template"].contents()
    template = CHATML
    if "<|start_of_role|>" in jinja:
        template = GRANITE.replace("@PREFIX@", jinja_string(jinja, "set tools_system_message_prefix = "))
        template = template.replace("@SUFFIX@", jinja_string(jinja, "set tools_system_message_suffix = "))
    elif "xml_tool_string" in jinja:
        template = SMOLLM3.replace("@PREFIX@", jinja_string(jinja, "namespace(xml_tool_string="))
        template = template.replace("@SUFFIX@", jinja_string(jinja, "= ns.xml_tool_string + "))
    print(f'FROM {path}\nTEMPLATE """{template}"""')


if __name__ == "__main__":
    main(sys.argv[1])

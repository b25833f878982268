"""What the editor must do, as a string, a selection and a clipboard."""

import re

CHARACTER = re.compile(r"\r\n|.", re.S)


class Model:
    def __init__(self, text):
        self.text, self.start, self.end = text, 0, 0
        self.clipboard, self.holds_a_line = "", False

    def edges(self):
        """Where the caret may be."""
        return [0, *(match.end() for match in CHARACTER.finditer(self.text))]

    def place(self, caret):
        self.start = self.end = max(edge for edge in self.edges() if edge <= caret)

    def line(self):
        """The start of the caret's line, and of the next."""
        start = self.text.rfind("\n", 0, self.end) + 1
        return start, self.text.find("\n", self.end) + 1 or len(self.text)

    def line_end(self):
        ends = re.findall(r"\r?\n", self.text) or ["\n"]
        return ends[min(self.text.count("\n", 0, self.start), len(ends) - 1)]

    def line_ends(self):
        ends = set(re.findall(r"\r?\n", self.text))
        return "mixed" if len(ends) == 2 else "crlf" if "\r\n" in ends else "lf"

    def type(self, typed):
        self.text = self.text[: self.start] + typed + self.text[self.end :]
        self.place(self.start + len(typed))

    def open(self, text):
        self.text = text
        self.place(0)

    def press(self, key):
        before = max((edge for edge in self.edges() if edge < self.start), default=0)
        after = min((edge for edge in self.edges() if edge > self.end), default=self.end)
        empty = self.start == self.end
        match key:
            case "Enter":
                self.type(self.line_end())
            case "Tab":
                self.type("\t")
            case "Backspace":
                self.start = before if empty else self.start
                self.type("")
            case "Delete":
                self.end = after if empty else self.end
                self.type("")
            case "ArrowLeft":
                self.place(before if empty else self.start)
            case "ArrowRight":
                self.place(after if empty else self.end)
            case "Shift+ArrowRight":
                self.end = after
            case "End":
                self.place((self.text + "\n").index("\n", self.end))
            case "ControlOrMeta+Home":
                self.place(0)
            case "ControlOrMeta+a":
                self.start, self.end = 0, len(self.text)
            case "ControlOrMeta+c" | "ControlOrMeta+x":
                self.copy(cut=key.endswith("x"))
            case "ControlOrMeta+v":
                self.paste()
            case _:
                self.type(key)

    def copy(self, cut):
        empty = self.start == self.end
        start, end = self.line() if empty else (self.start, self.end)
        if start < end:
            self.clipboard, self.holds_a_line = self.text[start:end], empty
            if cut:
                self.start, self.end = start, end
                self.type("")

    def paste(self):
        pasted, caret = self.clipboard, self.end
        if self.holds_a_line and self.start == self.end:
            self.place(self.line()[0])
            if not pasted.endswith("\n") and self.start < len(self.text):
                pasted += self.line_end()
            self.type(pasted)
            self.place(caret + len(pasted))
        elif pasted:
            self.type(pasted)

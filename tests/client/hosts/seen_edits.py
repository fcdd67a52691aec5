"""What Claude Code 2.1.358 wrote for each Write and Edit. `make test-hosts` checks this table against the real one."""


def edit(before, old, new, after, **more):
    return "Edit", _encoded(before), {"old_string": old, "new_string": new, **more}, _encoded(after)


def write(before, content, after):
    return "Write", _encoded(before), {"content": content}, _encoded(after)


def utf16(text):
    return f"\ufeff{text}".encode("utf-16-le")


def curly(text):
    """<x> stands for x in curly double quotes, and `x^ for x in curly single ones."""
    return text.translate(str.maketrans("<>`^", "\u201c\u201d\u2018\u2019"))


def _encoded(content):
    return content.encode() if isinstance(content, str) else content


#: (tool, the file before or None, the arguments without `file_path`, the file after)
SEEN = [
    # A deletion takes the line end that follows it.
    edit("a  # note\nb\n", "  # note", "", "ab\n"),
    edit("a\nb\nc\n", "b", "", "a\nc\n"),
    edit("a\nb\n\nc\n", "b\n", "", "a\n\nc\n"),
    edit("a\nb\n", "\nb", "", "a"),
    edit("a\nb", "b", "", "a\n"),
    edit("a b\n", "a ", "", "b\n"),
    edit("x1\nx2 x\nx\n", "x", "", "x1\nx2 ", replace_all=True),
    edit("a\r\nb\r\nc\r\n", "b", "", "a\r\nc\r\n"),
    # Matches
    edit("a a\n", "a", "$& \\1", "$& \\1 $& \\1\n", replace_all=True),
    edit("aaa\n", "aa", "b", "ba\n"),
    edit(None, "", "a\r\nb\n", "a\r\nb\n"),
    edit(" \n", "", "new", "new"),
    # Line ends
    edit("a\r\nb\r\n", "a\nb", "a\nc", "a\r\nc\r\n"),
    edit("a\r\nb\r\n", "b", "c\r\nd", "a\r\nc\r\nd\r\n"),
    edit("a\nb\n", "b", "c\r\nd", "a\nc\r\nd\n"),
    edit("a\rb\r", "b", "c\nd", "a\rc\nd\r"),
    edit("a\r\nb\nc\nd\n", "a", "x\ny", "x\ny\nb\nc\nd\n"),
    edit("a\r\nb\nc\r\nd\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\nd\r\n"),
    edit("a\r\nb\nc\r\nd\r\n", "c", "x\ny", "a\r\nb\nx\r\ny\r\nd\r\n"),
    edit("a\r\nb\nc\r\nd\n", "a\nb\nc", "a\nq\nb\nc", "a\r\nq\nb\nc\r\nd\n"),
    # Straight quotes match curly ones, and the replacement's are then curled.
    edit(curly("say <hi> it^s\n"), 'say "hi" it\'s', "\"ho\" it's ('a') =\"", curly("<ho> it^s (`a^) =>\n")),
    edit(curly("<hi> x\n"), '"hi"', '"ho" it\'s', curly("<ho> it's x\n")),
    edit('say "hi"\n', curly("<hi>"), curly("<ho>"), curly("say <ho>\n")),
    edit(curly('<hi> "hi"\n'), '"hi"', '"x"', curly('<hi> "x"\n'), replace_all=True),
    edit(curly("<hi> <hi> >hi<\n"), '"hi"', '"x"', curly("<x> <x> >hi<\n"), replace_all=True),
    edit(curly("a <x>\nb\n"), '"x"', "", "a b\n"),
    # Encodings
    edit("\ufeffa\nb\n", "a", "c", "\ufeffc\nb\n"),
    edit("\ufeff \n", "", "x", "\ufeffx"),
    edit(utf16("a\r\nb\r\n"), "b", "c\nd", utf16("a\r\nc\r\nd\r\n")),
    write(None, "a\r\nb\n", "a\r\nb\n"),
    write("x\r\ny\r\n", "a\nb\n", "a\nb\n"),
    write("\ufeffx\n", "a\n", "\ufeffa\n"),
    write("\ufeffx\n", "\ufeffa\n", "\ufeffa\n"),
    write("\ufeffx\n", "", ""),
    write(utf16("x\n"), "a\n", utf16("a\n")),
]

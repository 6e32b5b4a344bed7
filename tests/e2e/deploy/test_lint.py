def test_actionlint_accepts_the_workflows(tool, root):
    tool("actionlint", *(root / ".github/workflows").iterdir())


def test_shellcheck_accepts_the_scripts(tool, root):
    scripts = [path for path in root.glob("deploy/*/*") if path.read_text().startswith("#!")]
    tool("shellcheck", *scripts)

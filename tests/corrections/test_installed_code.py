"""A hook's imports are the user's own code only if no installer put them there."""

from landclass.corrections.user_code import UserCode


def test_a_package_from_pip_target_is_not_the_users(tmp_path):
    for name in "installed_package", "own_package", "installed_package-1.0.dist-info":
        (tmp_path / name).mkdir()
    for name in "installed_package", "own_package":
        (tmp_path / name / "__init__.py").write_text("")
    record = tmp_path / "installed_package-1.0.dist-info" / "RECORD"
    record.write_text("installed_package/__init__.py,sha256=abc,0\n")
    code = UserCode(str(tmp_path))
    code.add_file("hook.py", b"import installed_package, own_package")
    assert list(code.modules) == ["own_package"]

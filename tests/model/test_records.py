from dataclasses import field, replace

from envgen.model.records import frozen
from envgen.model.tried import Fix, Tried


@frozen()
class Login:
    user: str
    password: str = field(default="", repr=False)
    seen: int = field(default=0, compare=False)


@frozen()
class Guest(Login):
    pass


def test_records_are_equal_by_their_class_and_compared_fields():
    login = Login("ada", "x")
    assert {login, replace(login, seen=1)} == {login}
    assert login not in (Login("ada", "y"), Guest("ada", "x"), ("ada", "x"))


def test_a_hidden_field_is_not_shown():
    assert repr(Login("ada", "s3cr3t")) == "Login(user='ada', seen=0)"


def test_what_folders_store_a_digest_of_keeps_its_spelling():
    fix = "Fix(pip=('a',), conda=(), python='', variables=(), switch='', left_out=(), reason='')"
    assert repr(Tried(fixes=(Fix(pip=("a",)),))) == f"Tried(files=(), fixes=({fix},), conda=(), pip=())"

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner import InputError
from runner.specs import Spec, expand, parse

atoms = (
    st.none()
    | st.booleans()
    | st.integers(-(10**20), 10**20)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("ab 1.e,()[]'\"=\\/é\n", max_size=8)
    | st.sampled_from(["true", "None", "007", "1e3"])
)
values = atoms | st.lists(atoms, max_size=3).map(tuple)
names = st.text("ab.:/\\ []'+", min_size=1, max_size=8)


@given(names, st.dictionaries(st.sampled_from(["a", "b_c", "x1"]), values))
def test_a_written_spec_reads_back_the_same(name, parameters):
    spec = Spec(name, parameters)
    assert repr(parse(str(spec))) == repr(spec)


@given(st.text("a1=,()[]'\" +", max_size=14))
def test_any_text_is_read_or_refused(text):
    try:
        specs = expand(text)
    except InputError:
        return
    assert all(parse(str(spec)) == spec for spec in specs)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-7", 1e-7),
        ("True", True),
        ("(150, 100)", (150, 100)),
        ("CO(GT)", "CO(GT)"),
        (" Max temp ", "Max temp"),
        (r"C:\data\new.csv", r"C:\data\new.csv"),
        ("'a,b'", "a,b"),
        ("','", ","),
        ("1+1", "1+1"),
    ],
)
def test_values(text, value):
    assert parse(f"t[x={text}]").parameters == {"x": value}


def test_lists_are_crossed_and_tuples_are_not():
    specs = expand("lstm[hidden=[8,(4,2)],bias=[true,false]]")
    assert list(map(str, specs)) == [
        "lstm[hidden=8,bias=true]",
        "lstm[hidden=8,bias=false]",
        "lstm[hidden=(4,2),bias=true]",
        "lstm[hidden=(4,2),bias=false]",
    ]


def test_a_value_without_a_name_goes_to_the_named_parameter():
    assert parse("carry[10]", "window") == parse("carry[window=10]")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "a name"),
        ("recall[delay=5", "a comma or ]"),
        ("recall[5]", "name=value"),
        ("recall[delay=]", "a value"),
        ("recall[delay=[]]", "empty grid"),
        ("recall[delay=1,delay=2]", "twice"),
        ("recall[delay=[1,2]]", "grid of 2"),
        ("t[x=" + "(" * 5000, "a value"),
        ("t[" + ",".join(f"x{n}=[1,2]" for n in range(40)) + "]", "the limit is 10,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_spec_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)

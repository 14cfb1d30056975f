"""The page that maps DL4J's ops to ours."""

from docs import make_op_table
from samediff.ops.table import OPS


def test_the_page_is_up_to_date():
    assert make_op_table.PAGE.read_text("utf-8") == make_op_table.page()


def test_each_row_has_an_op_of_ours_or_says_why_not():
    for name, (ours, note) in make_op_table.rows().items():
        assert ours in OPS if ours else note, name


def test_it_has_every_op_of_real_dl4j(dl4j):
    assert sorted(make_op_table.rows()) == sorted(dl4j.op_names())

import os

from nextclick.serving.children import start_child


def test_a_child_leaves_the_process_group_but_not_the_session():
    with start_child("json.tool", "order") as child:
        assert os.getpgid(child.pid) == child.pid
        assert os.getsid(child.pid) == os.getsid(0)
        assert child.communicate()[0] == b'"order"\n'

<?xml version="1.0"?><testsuites><testsuite name="pytest">
<testcase classname="tests.test_a" name="test_x[a&lt;b]"><flakyFailure/></testcase>
<testcase classname="test" name="later"><skipped type="todo"/></testcase>
<testcase classname="test" name="/sandbox/tree/a.js"/>
<testcase classname="" name="TestMain"><failure message="collection failure">tests/test_a.py:3 &amp; <![CDATA[<x>]]></failure></testcase>
<error/></testsuite></testsuites>

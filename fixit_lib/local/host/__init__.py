"""A stand-in for the Azure Functions host, for development and tests.

It runs any Python v2 app with HTTP, queue and timer triggers by the real host's rules, and knows
nothing about Fix It. docs/changing/stand-in-host.md lists the rules and the differences.
"""

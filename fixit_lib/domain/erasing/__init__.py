"""What is left of a text, a task, a message or a poison record once a person is erased."""

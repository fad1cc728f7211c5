/* An ODBC driver with no server. It writes down what pyodbc asks of it, and finds no rows.
 * Each execution is one line in the file LOG: its text, its parameters' types, and the number of
 * describe calls, with tabs between them. The types are unixODBC's, so that no header is needed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, ERROR = -1, NO_DATA = 100, DESCRIBE_PARAMETER = 10002, ODBC_VERSION = 77 };

typedef struct {
    char *text;
    char types[2100 * 16];
    int describes;
} Handle;

short SQLAllocHandle(short kind, void *parent, Handle **made) {
    *made = calloc(1, sizeof(Handle));
    return SUCCESS;
}

short SQLFreeHandle(short kind, Handle *handle) {
    free(handle->text);
    free(handle);
    return SUCCESS;
}

short SQLGetInfo(Handle *connection, unsigned short what, char *answer, short room, short *length) {
    if (what != DESCRIBE_PARAMETER && what != ODBC_VERSION) return ERROR;
    strcpy(answer, what == ODBC_VERSION ? "03.52" : "Y");
    if (length) *length = strlen(answer);
    return SUCCESS;
}

short SQLPrepare(Handle *statement, char *text, int length) {
    free(statement->text);
    statement->text = length < 0 ? strdup(text) : strndup(text, length);
    for (char *at = statement->text; (at = strpbrk(at, "\n\t"));) *at = ' ';
    return SUCCESS;
}

short SQLNumParams(Handle *statement, short *count) {
    *count = 0;
    for (char *at = statement->text; *at; at++) *count += *at == '?';
    return SUCCESS;
}

short SQLDescribeParam(Handle *statement, unsigned short number, short *type) {
    statement->describes++;
    *type = 12; /* VARCHAR */
    return SUCCESS;
}

short SQLBindParameter(Handle *statement, unsigned short number, short direction, short c_type,
                       short type, unsigned long size, short scale) {
    sprintf(strchr(statement->types, 0), "%d(%lu,%d) ", type, size, scale);
    return SUCCESS;
}

short SQLExecute(Handle *statement) {
    FILE *log = fopen(LOG, "a");
    fprintf(log, "%s\t%s\t%d\n", statement->text, statement->types, statement->describes);
    fclose(log);
    statement->types[0] = statement->describes = 0;
    return SUCCESS;
}

short SQLExecDirect(Handle *statement, char *text, int length) {
    SQLPrepare(statement, text, length);
    return SQLExecute(statement);
}

short SQLRowCount(Handle *statement, long *count) { *count = 0; return SUCCESS; }
short SQLNumResultCols(Handle *statement, short *count) { *count = 0; return SUCCESS; }
short SQLMoreResults() { return NO_DATA; }
short SQLGetTypeInfo() { return ERROR; }
short SQLDriverConnect() { return SUCCESS; }
short SQLDisconnect() { return SUCCESS; }
short SQLSetEnvAttr() { return SUCCESS; }
short SQLSetConnectAttr() { return SUCCESS; }
short SQLSetStmtAttr() { return SUCCESS; }
short SQLFreeStmt() { return SUCCESS; }
short SQLEndTran() { return SUCCESS; }

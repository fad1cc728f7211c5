// Gives each query in a JSON list to Microsoft's Kusto parser, and prints a list of each one's errors.
// Usage: node check_kql.cjs PARSER_FOLDER QUERIES.json
const { readFileSync } = require("node:fs");

const [parser, queries] = process.argv.slice(2);
require(`${parser}/bridge.min.js`);
require(`${parser}/Kusto.Language.Bridge.min.js`);
const { GlobalState, KustoCode, Symbols } = Kusto.Language;

// The columns of Application Insights' table that a query of ours might use.
const columns = `(timestamp: datetime, message: string, severityLevel: int, itemType: string,
  customDimensions: dynamic, operation_Name: string, operation_Id: string,
  cloud_RoleName: string, cloud_RoleInstance: string, itemCount: int)`;
const traces = Symbols.TableSymbol.From(columns).WithName("traces");
const globals = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("app", [traces]));

function errors(query) {
  const found = KustoCode.ParseAndAnalyze(query, globals).GetDiagnostics();
  return Bridge.toArray(found).map((diagnostic) => diagnostic.Message);
}

console.log(JSON.stringify(JSON.parse(readFileSync(queries, "utf8")).map(errors)));

//! Runs statements: the module's top level once, then the body of one function at a time.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use ruff_python_ast::{CmpOp, Expr, Stmt, StmtAugAssign, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::arithmetic;
use super::settings::leaves_attributes_alone;
use super::survey::{Survey, bound_by};
use super::value::{Fault, Item, Value};
use crate::base::{limits, words};

const ENTRY_POINTS: [&str; 2] = ["get_inputs", "get_init_inputs"];
const BUILT_INS: [&str; 11] = [
    "int", "float", "bool", "len", "min", "max", "abs", "sum", "tuple", "list", "print",
];

/// The function being run.
pub struct Frame<'a> {
    /// Python makes a name local throughout a function that binds it anywhere.
    names: HashSet<&'a str>,
    values: HashMap<&'a str, Value>,
    /// Where its constructor calls start, in source order.
    pub constructors: Vec<TextSize>,
}

pub struct Interpreter<'a> {
    source: &'a str,
    module: &'a [Stmt],
    constants: HashMap<&'a str, Value>,
    /// Names that a function may assign through `global`, at a time that cannot be told.
    volatile: HashMap<&'a str, Fault>,
    /// Names that other functions and classes use. They may change a list in place.
    shared: HashMap<&'a str, TextSize>,
    /// The entry points' parameters, by the index of the `def`. Python evaluates defaults there.
    defaults: HashMap<usize, HashMap<&'a str, Value>>,
    pub frame: Option<Frame<'a>>,
    /// How much of [`limits::MODULE_WORK`] is spent.
    work: usize,
}

impl<'a> Interpreter<'a> {
    pub fn run_module(source: &'a str, module: &'a [Stmt]) -> Result<Self, Fault> {
        let mut this = Self {
            source,
            module,
            constants: HashMap::new(),
            volatile: HashMap::new(),
            shared: HashMap::new(),
            defaults: HashMap::new(),
            frame: None,
            work: 0,
        };
        let statements = || {
            module
                .iter()
                .enumerate()
                .filter(|(_, statement)| !is_main_guard(statement))
        };
        let whole = Survey::of_statements(module);
        let mut assigned_into = Vec::new();
        for (_, statement) in statements() {
            assigned_into.extend(this.survey_ahead(statement)?);
        }
        for (index, statement) in statements() {
            match statement {
                Stmt::FunctionDef(function)
                    if function.decorator_list.is_empty() && !function.is_async =>
                {
                    this.evaluate_defaults(index, function);
                    this.bind(function.name.as_str(), Value::Function(index));
                }
                Stmt::FunctionDef(function) => this.bind_unknown(function.name.as_str(), statement),
                Stmt::ClassDef(class) => {
                    match this
                        .settings(class)
                        .filter(|_| leaves_attributes_alone(&whole, class))
                    {
                        Some(settings) => this.bind(class.name.as_str(), settings),
                        None => this.bind_unknown(class.name.as_str(), statement),
                    }
                }
                other => this.execute(other),
            }
            this.spend(0)?;
        }
        for (path, offset) in assigned_into {
            // `torch.rand = …` changes a constructor; `torch.backends.….allow_tf32 = …` does not.
            let is_setting =
                this.source[usize::from(offset) + path.len()..].starts_with(".backends.");
            if matches!(this.constants.get(path), Some(Value::Import(_))) && !is_setting {
                this.volatile
                    .insert(path, Fault::at(offset, format!("`{path}` is patched")));
            }
        }
        Ok(this)
    }

    fn evaluate_defaults(&mut self, index: usize, function: &'a StmtFunctionDef) {
        if ENTRY_POINTS.contains(&function.name.as_str()) {
            let parameters = function.parameters.iter();
            let with_default = parameters
                .filter_map(|parameter| Some((parameter.name().as_str(), parameter.default()?)));
            let values = with_default
                .map(|(name, default)| (name, self.evaluate(default)))
                .collect();
            self.defaults.insert(index, values);
        }
    }

    /// Notes what a statement could do from afar, and returns the names that it assigns into.
    fn survey_ahead(&mut self, statement: &'a Stmt) -> Result<Vec<(&'a str, TextSize)>, Fault> {
        let survey = Survey::of_statement(statement);
        if let Some((name, offset)) = survey.wild.first() {
            return Err(Fault::at(
                *offset,
                format!("`{name}` can change the inputs in ways that are not followed"),
            ));
        }
        for (name, offset) in &survey.global {
            self.volatile.insert(
                name,
                Fault::at(*offset, format!("`{name}` is changed through `global`")),
            );
        }
        let runs_later = match statement {
            Stmt::FunctionDef(function) => !ENTRY_POINTS.contains(&function.name.as_str()),
            _ => survey.leaves_or_captures.is_some(),
        };
        if runs_later {
            self.shared
                .extend(survey.read.iter().map(|name| (*name, statement.start())));
        }
        Ok(survey.mutated)
    }

    /// Gives the place of the function's `return` and its items, or `None` if it is not defined.
    pub fn run_function(&mut self, name: &str) -> Result<Option<(TextSize, Vec<Item>)>, Fault> {
        let index = match self.constant(name) {
            None => return Ok(None),
            Some(Value::Function(index)) => index,
            Some(other) => return Err(other.is_not("a plain function")),
        };
        let function = self.module[index].as_function_def_stmt();
        let function = function.ok_or_else(|| format!("`{name}` is no function"))?;
        let values = self.defaults.get(&index).cloned().unwrap_or_default();
        if values.len() < function.parameters.len() {
            return Err(Fault::at(
                function.start(),
                format!("`{name}()` takes parameters without defaults"),
            ));
        }
        let survey = Survey::of_statements(&function.body);
        let mut names: HashSet<&str> = survey.bound.into_iter().collect();
        names.extend(values.keys().copied());
        let mut constructors = survey.constructors;
        constructors.sort();
        self.frame = Some(Frame {
            names,
            values,
            constructors,
        });
        for statement in &function.body {
            if let Stmt::Return(returned) = statement {
                let Some(expression) = &returned.value else {
                    break;
                };
                let value = self.evaluate(expression);
                self.spend(0)?;
                let items = value
                    .items()
                    .map_err(|fault| fault.or_at(returned.start()))?;
                return Ok(Some((returned.start(), items.to_vec())));
            }
            if Survey::of_statement(statement).leaves_or_captures.is_some() {
                return Err(self.not_evaluated(statement.range()));
            }
            self.execute(statement);
            self.spend(0)?;
        }
        Err(Fault::at(
            function.start(),
            format!("`{name}()` returns no list"),
        ))
    }

    /// Counts work, and fails from the moment that there has been too much.
    pub fn spend(&mut self, work: usize) -> Result<(), Fault> {
        self.work += work;
        if self.work > limits::MODULE_WORK {
            return Err(format!(
                "the module makes more values than the limit of {}",
                words::grouped(limits::MODULE_WORK)
            )
            .into());
        }
        Ok(())
    }

    pub fn is_axis(&self, name: &str, size: i64) -> bool {
        size > 0 && matches!(self.constant(name), Some(Value::Int(value)) if value == size)
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.frame
            .as_ref()
            .is_some_and(|frame| frame.names.contains(name))
    }

    fn constant(&self, name: &str) -> Option<Value> {
        match self.volatile.get(name) {
            Some(fault) => Some(Value::Unknown(fault.clone())),
            None => self.constants.get(name).cloned(),
        }
    }

    pub fn look_up(&self, name: &str) -> Result<Value, Fault> {
        if let Some(frame) = &self.frame
            && frame.names.contains(name)
            && !self.volatile.contains_key(name)
        {
            let value = frame.values.get(name).cloned();
            return value
                .ok_or_else(|| format!("the local `{name}` is read before it is assigned").into());
        }
        self.constant(name)
            .or_else(|| {
                BUILT_INS
                    .contains(&name)
                    .then(|| Value::Import(format!("builtins.{name}").into()))
            })
            .ok_or_else(|| format!("`{name}` is not defined").into())
    }

    fn bind(&mut self, name: &'a str, value: Value) {
        match &mut self.frame {
            Some(frame) => {
                frame.values.insert(name, value);
            }
            None => {
                if let Some(offset) = self.shared.get(name) {
                    value.spoil(&Fault::at(
                        *offset,
                        format!("the list `{name}` may be changed here"),
                    ));
                }
                self.constants.insert(name, value);
            }
        }
    }

    fn bind_unknown(&mut self, name: &'a str, statement: &Stmt) {
        self.bind(name, Value::Unknown(self.not_evaluated(statement.range())));
    }

    pub fn not_evaluated(&self, range: TextRange) -> Fault {
        let line = self.source[range]
            .split(['\n', '\r'])
            .next()
            .unwrap_or_default()
            .trim_end_matches(':');
        let shown: String = line.chars().take(60).collect();
        let cut = if shown.len() < line.len() { "…" } else { "" };
        Fault::at(range.start(), format!("`{shown}{cut}` is not evaluated"))
    }

    /// Gives up on all that some code could have changed.
    pub fn forget(&mut self, survey: &Survey<'a>, fault: &Fault) {
        for name in &survey.read {
            if let Ok(value) = self.look_up(name)
                && self.spend(value.weight()).is_ok()
            {
                value.spoil(fault);
            }
        }
        for name in &survey.bound {
            self.bind(name, Value::Unknown(fault.clone()));
        }
    }

    fn execute(&mut self, statement: &'a Stmt) {
        if let Err(fault) = self.try_execute(statement) {
            let survey = Survey::of_statement(statement);
            let fault = fault.or_at(statement.start());
            if survey.bound.contains(&"*") {
                self.work += self.constants.len();
                let hidden = self
                    .constants
                    .values_mut()
                    .filter(|value| !matches!(value, Value::Import(_)));
                hidden.for_each(|value| *value = Value::Unknown(fault.clone()));
            }
            self.forget(&survey, &fault);
        }
    }

    fn try_execute(&mut self, statement: &'a Stmt) -> Result<(), Fault> {
        match statement {
            Stmt::Assign(assign) => self.assign(&assign.targets, &assign.value)?,
            Stmt::AnnAssign(assign) => {
                if let Some(value) = &assign.value {
                    self.assign(std::slice::from_ref(&assign.target), value)?;
                }
            }
            Stmt::AugAssign(assign) => self.assign_in_place(assign)?,
            Stmt::Expr(expression) => {
                self.evaluate(&expression.value);
            }
            Stmt::Import(import) => {
                for alias in &import.names {
                    let path = if alias.asname.is_some() {
                        alias.name.as_str()
                    } else {
                        bound_by(alias)
                    };
                    self.bind(bound_by(alias), Value::Import(path.into()));
                }
            }
            Stmt::ImportFrom(import)
                if import.names.iter().all(|alias| alias.name.as_str() != "*") =>
            {
                let module = import.module.as_ref().map_or("", |module| module.as_str());
                let dots = ".".repeat(import.level as usize);
                for alias in &import.names {
                    self.bind(
                        bound_by(alias),
                        super::torch::imported(&format!("{dots}{module}.{}", alias.name)),
                    );
                }
            }
            Stmt::Pass(_) | Stmt::Global(_) => {}
            other => return Err(self.not_evaluated(other.range())),
        }
        Ok(())
    }

    fn assign(&mut self, targets: &'a [Expr], expression: &'a Expr) -> Result<(), Fault> {
        let value = self.evaluate(expression);
        if let (Value::Tensor(tensor), [Expr::Name(target), ..]) = (&value, targets)
            && tensor.origin.offset == expression.start()
        {
            let _ = tensor.origin.assigned_to.set(target.id.to_lowercase());
        }
        targets
            .iter()
            .try_for_each(|target| self.unpack(target, &value))
    }

    fn unpack(&mut self, target: &'a Expr, value: &Value) -> Result<(), Fault> {
        let targets = match target {
            Expr::Name(name) => {
                self.bind(name.id.as_str(), value.clone());
                return Ok(());
            }
            Expr::Tuple(tuple) => &tuple.elts,
            Expr::List(list) => &list.elts,
            other => return Err(self.not_evaluated(other.range())),
        };
        let items = value.items()?;
        if items.len() != targets.len() {
            return Err(self.not_evaluated(target.range()));
        }
        targets
            .iter()
            .zip(items)
            .try_for_each(|(target, item)| self.unpack(target, &item.value))
    }

    fn assign_in_place(&mut self, assign: &'a StmtAugAssign) -> Result<(), Fault> {
        let Expr::Name(target) = &*assign.target else {
            return Err(self.not_evaluated(assign.range()));
        };
        let before = self.look_up(&target.id)?;
        let after = arithmetic::binary(&before, assign.op, &self.evaluate(&assign.value))?;
        let after = match (&before, after) {
            (Value::Tensor(tensor), Value::Tensor(result)) => {
                Value::Tensor(tensor.updated_in_place(&result)?)
            }
            // A list that more than the target and `before` hold changes under its other names too.
            (Value::Sequence(sequence), _)
                if sequence.is_list && Rc::strong_count(sequence) > 2 =>
            {
                return Err(self.not_evaluated(assign.range()));
            }
            (_, after) => after,
        };
        self.spend(after.weight())?;
        self.bind(target.id.as_str(), after);
        Ok(())
    }
}

/// `if __name__ == "__main__":` with no `else`, which KernelBench never enters.
fn is_main_guard(statement: &Stmt) -> bool {
    let Stmt::If(guard) = statement else {
        return false;
    };
    let Expr::Compare(compare) = &*guard.test else {
        return false;
    };
    guard.elif_else_clauses.is_empty()
        && matches!(&*compare.left, Expr::Name(name) if name.id == "__name__")
        && *compare.ops == [CmpOp::Eq]
        && matches!(&*compare.comparators, [Expr::StringLiteral(text)] if text.value.to_str() == "__main__")
}

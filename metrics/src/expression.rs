//! The syntax of a formula: numbers, names, `+ - * /`, parentheses and a few functions.

use anyhow::{Context, Result, bail, ensure};

const MAX_DEPTH: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Mod,
    Floor,
    Round,
}

impl Operator {
    /// `Floor` and `Round` ignore `right`.
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Min => left.min(right),
            Self::Mod => left % right,
            Self::Floor => left.floor(),
            Self::Round => left.round_ties_even(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    Number(f64),
    Name(String),
    Apply(Operator, Box<[Expression; 2]>),
}

pub fn parse(text: &str) -> Result<Expression> {
    let mut parser = Parser { rest: text, depth: 0 };
    let parsed = parser.sum().and_then(|expression| {
        ensure!(parser.rest.trim().is_empty(), "unexpected `{}`", parser.rest.trim());
        Ok(expression)
    });
    parsed.with_context(|| format!("in the formula `{text}`"))
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<()> {
        ensure!(self.take(symbol), "expected `{symbol}` before `{}`", self.rest.trim());
        Ok(())
    }

    fn chain(
        &mut self,
        operators: [(char, Operator); 2],
        operand: fn(&mut Self) -> Result<Expression>,
    ) -> Result<Expression> {
        let mut left = operand(self)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.take(*symbol)) {
            left = Expression::Apply(operator, Box::new([left, operand(self)?]));
        }
        Ok(left)
    }

    fn sum(&mut self) -> Result<Expression> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, "more than {MAX_DEPTH} levels of parentheses");
        let sum = self.chain([('+', Operator::Add), ('-', Operator::Subtract)], Self::product);
        self.depth -= 1;
        sum
    }

    fn product(&mut self) -> Result<Expression> {
        self.chain([('*', Operator::Multiply), ('/', Operator::Divide)], Self::operand)
    }

    fn operand(&mut self) -> Result<Expression> {
        if self.take('(') {
            let inner = self.sum()?;
            return self.expect(')').map(|()| inner);
        }
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.');
        let word;
        (word, self.rest) = text.split_at(end.unwrap_or(text.len()));
        ensure!(!word.is_empty(), "expected a name or a number before `{text}`");
        if !word.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return word.parse().map(Expression::Number).with_context(|| format!("`{word}` is no number"));
        }
        if self.take('(') { self.call(word) } else { Ok(Expression::Name(word.to_owned())) }
    }

    fn call(&mut self, function: &str) -> Result<Expression> {
        let (operator, binary) = match function {
            "min" => (Operator::Min, true),
            "mod" => (Operator::Mod, true),
            "floor" => (Operator::Floor, false),
            "round" => (Operator::Round, false),
            _ => bail!("there is no function `{function}`"),
        };
        let left = self.sum()?;
        let right =
            if binary { self.expect(',').and_then(|()| self.sum())? } else { Expression::Number(0.0) };
        self.expect(')')?;
        Ok(Expression::Apply(operator, Box::new([left, right])))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn value(expression: &Expression) -> f64 {
        match expression {
            Expression::Number(number) => *number,
            Expression::Name(name) => name.len() as f64,
            Expression::Apply(operator, sides) => operator.apply(value(&sides[0]), value(&sides[1])),
        }
    }

    #[test]
    fn functions_and_names_are_read() {
        let parsed = parse("min(floor(7.5), mod(abc_1 * 4,\n 11)) + round(2.5)").unwrap();
        assert_eq!(value(&parsed), 9.0);
    }

    #[test]
    fn mistakes_are_refused() {
        let deep = format!("{}1{}", "(".repeat(100), ")".repeat(100));
        for text in ["", "1 +", "(1", "1 2", "max(1, 2)", "min(1)", "1.2.3", &deep] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn precedence_is_that_of_rust([a, b, c, d] in prop::array::uniform4(1.0..1000.0f64)) {
            let parsed = parse(&format!("{a} - {b} - {c} / {d} / {a} * ({b} + {c})")).unwrap();
            prop_assert_eq!(value(&parsed), a - b - c / d / a * (b + c));
        }

        #[test]
        fn a_formula_that_parses_is_balanced(text in "[a-c0-2().,+*/ é-]{0,12}") {
            if parse(&text).is_ok() {
                prop_assert_eq!(text.matches('(').count(), text.matches(')').count());
            }
        }
    }
}

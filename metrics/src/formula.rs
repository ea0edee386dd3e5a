//! A formula with every name resolved for one model of GPU, and its evaluation.

use crate::expression::Operator;

pub enum Formula {
    Number(f64),
    /// The index of an input: the duration or a counter.
    Input(usize),
    /// A property of the GPU that the run does not record.
    Unknown(String),
    /// Something that the architecture cannot count.
    Undefined,
    Apply(Operator, Box<[Formula; 2]>),
    FirstOf(Vec<Formula>),
    Noted(&'static str, Box<Formula>),
}

/// The index of the duration among the inputs.
pub const DURATION: usize = 0;

/// Why a formula has no value, from the least to the most basic cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap<'a> {
    ZeroDivisor,
    NoDuration,
    Unknown(&'a str),
    NoCounter,
    Undefined,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Value {
    pub number: f64,
    pub note: Option<&'static str>,
}

impl Formula {
    /// An input that was not measured is NaN.
    pub fn evaluate(&self, inputs: &[f64]) -> Result<Value, Gap<'_>> {
        match self {
            Self::Number(number) => Ok(Value { number: *number, note: None }),
            Self::Input(index) => match inputs.get(*index) {
                Some(&number) if number.is_finite() && (*index != DURATION || number > 0.0) => {
                    Ok(Value { number, note: None })
                }
                _ if *index == DURATION => Err(Gap::NoDuration),
                _ => Err(Gap::NoCounter),
            },
            Self::Unknown(name) => Err(Gap::Unknown(name)),
            Self::Undefined => Err(Gap::Undefined),
            Self::Noted(note, inner) => {
                inner.evaluate(inputs).map(|value| Value { note: Some(note), ..value })
            }
            Self::Apply(operator, sides) => match (sides[0].evaluate(inputs), sides[1].evaluate(inputs)) {
                (Ok(left), Ok(right)) => {
                    let number = operator.apply(left.number, right.number);
                    let value = Value { number, note: left.note.or(right.note) };
                    if number.is_finite() { Ok(value) } else { Err(Gap::ZeroDivisor) }
                }
                (Err(left), Err(right)) => Err(left.max(right)),
                (Err(gap), _) | (_, Err(gap)) => Err(gap),
            },
            Self::FirstOf(choices) => {
                let mut nearest = Gap::Undefined;
                for choice in choices {
                    match choice.evaluate(inputs) {
                        Ok(value) => return Ok(value),
                        Err(gap) => nearest = nearest.min(gap),
                    }
                }
                Err(nearest)
            }
        }
    }

    /// Adds the counters that would give the formula a value, by its preferred form.
    pub fn missing_counters(&self, inputs: &[f64], missing: &mut Vec<usize>) {
        if self.evaluate(inputs) != Err(Gap::NoCounter) {
            return;
        }
        match self {
            Self::Input(index) if !missing.contains(index) => missing.push(*index),
            Self::Noted(_, inner) => inner.missing_counters(inputs, missing),
            Self::Apply(_, sides) => sides.iter().for_each(|side| side.missing_counters(inputs, missing)),
            Self::FirstOf(choices) => {
                if let Some(choice) =
                    choices.iter().find(|choice| choice.evaluate(inputs) == Err(Gap::NoCounter))
                {
                    choice.missing_counters(inputs, missing);
                }
            }
            _ => {}
        }
    }
}

//! Checking a union, and bringing its inputs' columns to one type.

use arrow_schema::DataType;

use super::node::{Key, Node, Op};
use super::query::Query;
use super::table::Table;
use crate::base::{Error, Kind, Result};
use crate::types::{Type, common_type};

/// Tables, one after the other.
#[derive(Clone, Debug)]
pub struct Union {
    /// The result's columns.
    pub columns: Vec<String>,
    /// One more column, which says which input a row is from.
    pub input_number: String,
    /// The tables.
    pub inputs: Vec<UnionInput>,
}

/// A table, and its own name for each of a union's columns.
type UnionInput = (Node, Vec<String>);

impl Union {
    /// An input's name for a column of the result.
    pub fn column_of(&self, input: usize, column: &str) -> String {
        let at = self.columns.iter().position(|it| it == column);
        self.inputs[input].1[at.expect("a union was asked for a column that it lacks")].clone()
    }
}

/// A logical column may be R's untyped `NA`, so it takes any type. Other values fail the run.
fn combined(name: &str, a: Type, b: Type) -> Result<Type> {
    match common_type(&a, &b) {
        Some(ty) => Ok(ty),
        None if a.data == DataType::Boolean => Ok(b),
        None if b.data == DataType::Boolean => Ok(a),
        None => {
            let message = format!("Can't combine `x${name}` <{a}> and `y${name}` <{b}>.");
            Err(Error::new(Kind::Type, message).hint("Use `mutate()` to give them one type."))
        }
    }
}

impl Table<'_> {
    /// This table as inputs of a union, with the columns `names` and then a row's place in each of
    /// its three orders. A union of unions is one, so that it merges in one step.
    fn take_inputs(&mut self, names: &[String], types: &[Type]) -> Result<Vec<UnionInput>> {
        let columns = self.resolve_all(names)?.into_iter().zip(types);
        let columns = columns.map(|(column, ty)| self.convert(&column, ty.clone()));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let orders = [&self.order.seen[..], self.order.view(false), &self.order.present];
        let orders = orders.map(<[Key]>::to_vec);
        if let Op::Union(union) = &self.node.op
            && orders.iter().all(|it| it.len() == 2 && it[0].column == union.input_number)
        {
            columns.extend(orders.iter().map(|order| order[1].column.clone()));
            let own = |at| columns.iter().map(|column| union.column_of(at, column)).collect();
            let own: Vec<Vec<_>> = (0..union.inputs.len()).map(own).collect();
            let Op::Union(union) = self.node.take().op else { unreachable!("it was a union") };
            return Ok(union.inputs.into_iter().map(|(input, _)| input).zip(own).collect());
        }
        for (at, order) in orders.iter().enumerate() {
            let twin = orders[..at].iter().position(|it| it == order);
            let twin = twin.map(|twin| columns[names.len() + twin].clone());
            columns.push(twin.unwrap_or_else(|| self.number_in(order.clone())));
        }
        Ok(vec![(self.node.take(), columns)])
    }

    pub(super) fn union(&mut self, other: &Query, names: &[String]) -> Result<()> {
        let own = self.resolve_all(names)?;
        let mut other = Table::of(other, self.names)?;
        let pairs = names.iter().zip(own).zip(other.resolve_all(names)?);
        let types =
            pairs.map(|((name, a), b)| combined(name, other.type_of(&a), other.type_of(&b)));
        let types = types.collect::<Result<Vec<_>>>()?;
        let later = other.take_inputs(names, &types)?;
        let mut inputs = self.take_inputs(names, &types)?;
        inputs.extend(later);
        let shown = names.iter().zip(types).map(|(name, ty)| self.names.column(name, ty));
        let shown: Vec<_> = shown.collect();
        let (mut columns, input_number) =
            (shown.clone(), self.names.column("table", Type::INTEGER));
        for (at, order) in (names.len()..).zip(self.order.each()) {
            let is_twin = |&twin: &usize| inputs.iter().all(|(_, own)| own[twin] == own[at]);
            let twin = (names.len()..at).find(is_twin).map(|twin| columns[twin].clone());
            columns.push(twin.unwrap_or_else(|| self.names.column("row", Type::INTEGER64)));
            *order = vec![Key::ascending(&input_number), Key::ascending(&columns[at])];
        }
        self.node = self.names.node(Op::Union(Union { columns, input_number, inputs }));
        self.show_only(names, shown);
        Ok(())
    }
}
